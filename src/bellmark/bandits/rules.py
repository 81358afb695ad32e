"""Every bandit rule, once: simulation, live use and replay all call `choose` and `learn`."""

import math
from typing import Any

import numpy as np

from bellmark.bandits import information
from bellmark.bandits.information import gittins_index, plan_row
from bellmark.bandits.memory import Array, Knobs, Memory, mean_reward, predict, remember, total_count
from bellmark.bandits.settings import BanditSettings
from bellmark.core import machine
from bellmark.core.draws import beta, normal, pick, uniform
from bellmark.core.native import jitted
from bellmark.exploration.rules import epsilon_greedy, epsilon_greedy_action, softmax

# From OPTIMISTIC on, a rule is greedy on a score of its own; from THOMPSON on, that score is a draw.
MEANS, DECAYING, SOFTMAX, GRADIENT, OPTIMISTIC, UCB, GAUSSIAN_UCB, KL_UCB, GITTINS, PLANNED = range(10)
THOMPSON, GAUSSIAN_THOMPSON = 10, 11
CODES = {
    **dict.fromkeys(("greedy", "epsilon-greedy"), MEANS),
    **dict.fromkeys(("ucb", "ucb1"), UCB),
    **dict.fromkeys(("gaussian-ucb", "linucb"), GAUSSIAN_UCB),
    **dict.fromkeys(("gaussian-thompson", "linear-thompson"), GAUSSIAN_THOMPSON),
    "epsilon-decay": DECAYING,
    "optimistic": OPTIMISTIC,
    "softmax": SOFTMAX,
    "gradient": GRADIENT,
    "kl-ucb": KL_UCB,
    "thompson": THOMPSON,
    "gittins": GITTINS,
    "bayes-optimal": PLANNED,
}


def new_memory(settings: BanditSettings, offered: Array, features: int, stream: Array) -> Memory:
    arms, window, optimistic = len(offered), settings.window, settings.rule == "optimistic"
    need = 8 * (2 * arms * (features + 1) * features + window * (features + 2))
    machine.require_memory(need, "This bandit", "Use fewer arms or features, or a shorter window.")
    copied = ("floor", "temperature", "alpha", "baseline", "ridge", "low", "prior_successes", "prior_failures")
    values = {name: getattr(settings, name) for name in (*copied, "initial_count", "discount", "horizon")} | {
        "rule": CODES[settings.rule],
        "epsilon": settings.epsilon * (settings.rule == "epsilon-greedy"),
        "decay": settings.rate * int(offered.sum()) / settings.gap**2,
        "initial_value": float(optimistic) if settings.initial_value is None else settings.initial_value,
        "confidence": math.sqrt(2) * (settings.high - settings.low) if settings.rule == "ucb1" else settings.confidence,
        "noise": settings.noise or 0.0,
        "span": settings.high - settings.low,
    }
    knobs = Knobs(*(kind(values[name]) for name, kind in Knobs.__annotations__.items()))
    squares = (arms, features + 1, features)
    shapes = {"centres": (arms, features), "covariances": squares, "factors": squares, "room": (features,)}
    shapes |= {"window_rewards": (window,), "window_contexts": (window, features)}
    given: dict[str, Any] = {
        "knobs": knobs,
        "stream": stream,
        "offered": offered,
        "plan": information.plan(settings, offered.sum()),
    }
    given |= {"seen": np.zeros(1, np.int64), "window_arms": np.zeros(window, np.int64)}
    given |= {"means": np.full(arms, knobs.initial_value), "roots": np.full(arms, np.inf)}
    given |= {name: np.zeros(shapes.get(name, arms)) for name in Memory._fields if name not in given}
    return Memory(**given)


@jitted
def choose(memory: Memory, context: Array, draws: int) -> int:
    """Draws an arm. Unless `draws` is 0, `memory.chances` then holds the chances that it was drawn with.

    Thompson's are the shares of that many posterior draws that each arm wins. Choosing from those shares is still
    exactly Thompson sampling, and makes the propensity exact where an integral would be needed.
    """
    knobs, offered, chances, scores = memory.knobs, memory.offered, memory.chances, memory.scores
    rule, epsilon = knobs.rule, knobs.epsilon
    if rule == DECAYING:
        epsilon = min(1.0, knobs.decay / (total_count(memory) + 1))
    elif rule == GAUSSIAN_UCB or rule == GAUSSIAN_THOMPSON:  # noqa: SIM109 - A tuple is slower in Numba.
        predict(memory, context)
    if rule == SOFTMAX:
        softmax(memory.means, offered, knobs.temperature, chances)
    elif rule == GRADIENT:
        softmax(memory.preferences, offered, 1.0, chances)
    else:
        rounds, values = max(draws, 1) if rule >= THOMPSON else 1, scores if rule >= OPTIMISTIC else memory.means
        for done in range(rounds):
            if rule >= OPTIMISTIC:
                _score(memory, rule)
            if draws == 0:
                return epsilon_greedy_action(values, offered, _either(epsilon, knobs.floor), memory.stream, chances)
            epsilon_greedy(values, offered, epsilon, scores)
            for arm in range(len(chances)):
                chances[arm] = (chances[arm] if done else 0.0) + scores[arm] / rounds
    if knobs.floor > 0:
        options = 0
        for arm in range(len(chances)):
            options += offered[arm]
        for arm in range(len(chances)):
            chances[arm] += knobs.floor * (offered[arm] / options - chances[arm])
    return pick(chances, uniform(memory.stream))


@jitted
def learn(memory: Memory, arm: int, reward: float, context: Array) -> None:
    remember(memory, arm, reward, context)
    knobs = memory.knobs
    if knobs.rule == GRADIENT and memory.offered[arm]:
        softmax(memory.preferences, memory.offered, 1.0, memory.scores)
        step = knobs.alpha * (reward - knobs.baseline * mean_reward(memory))
        for other in range(len(memory.scores)):
            memory.preferences[other] += step * ((other == arm) - memory.scores[other])


@jitted
def _either(first: float, second: float) -> float:
    return first + second - first * second


@jitted
def _score(memory: Memory, rule: int) -> None:
    knobs, counts, means, scores = memory.knobs, memory.counts, memory.means, memory.scores
    if rule == OPTIMISTIC:
        for arm in range(len(scores)):
            share = knobs.initial_count / (knobs.initial_count + counts[arm])
            scores[arm] = means[arm] + share * (knobs.initial_value - means[arm])
    elif rule == UCB:
        # Never 0, so that an untried arm's bound is infinite.
        reach = max(knobs.confidence * math.sqrt(math.log(max(total_count(memory), 1.0))), 1e-300)
        for arm in range(len(scores)):
            scores[arm] = means[arm] + reach * memory.roots[arm]
    elif rule == GAUSSIAN_UCB or rule == GAUSSIAN_THOMPSON:  # noqa: SIM109
        for arm in range(len(scores)):
            errors, width = knobs.confidence if rule == GAUSSIAN_UCB else normal(memory.stream), memory.widths[arm]
            scores[arm] = memory.estimates[arm] + errors * width if width < np.inf else np.inf
    else:
        row = plan_row(counts, means, memory.offered, knobs.horizon) if rule == PLANNED else -1
        budget, place = math.log(max(total_count(memory), 1.0)) if rule == KL_UCB else 0.0, 0
        for arm in range(len(scores)):
            count, mean = counts[arm], min(max((means[arm] - knobs.low) / knobs.span, 0.0), 1.0)
            successes, failures = knobs.prior_successes + count * mean, knobs.prior_failures + count * (1 - mean)
            if not memory.offered[arm]:
                continue
            if rule == THOMPSON:
                scores[arm] = beta(memory.stream, successes, failures)
            elif rule == KL_UCB:
                scores[arm] = kl_bound(mean, budget / count) if count > 0 else np.inf
            elif rule == GITTINS:
                scores[arm] = gittins_index(memory.plan, count, mean, successes / (successes + failures))
            else:
                scores[arm] = memory.plan[row, place] if row >= 0 else successes / (successes + failures)
            place += 1


@jitted
def kl_bound(mean: float, budget: float) -> float:
    """The largest q with KL(mean, q) <= budget (Garivier and Cappe 2011). Newton's steps fall to it from above."""
    if mean >= 1 or budget <= 0:
        return mean
    entropy = -(1 - mean) * math.log1p(-mean) - (mean * math.log(mean) if mean > 0 else 0.0)
    bound = min(mean + math.sqrt(budget / 2), -math.expm1(-(budget + entropy) / (1 - mean)))
    step = 1.0
    while step > 1e-6 * (bound - mean) and mean < bound < 1:
        excess = -entropy - mean * math.log(bound) - (1 - mean) * math.log1p(-bound) - budget
        step = excess * bound * (1 - bound) / (bound - mean)
        bound -= max(step, 0.0)
        step = step if step > 1e-15 else 0.0
    return bound
