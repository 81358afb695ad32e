"""REINFORCE and the actor-critics (Sutton and Barto, chapter 13). Each does theta += alpha signal grad log pi(A | S).

| Rule             | Signal                                     |
|------------------|--------------------------------------------|
| `reinforce`      | the return G, or G - v(S) with a baseline  |
| `q_actor_critic` | q(S, A), or the advantage q(S, A) - v(S)   |
| `td_actor_critic`| the TD error, with traces if lambda is > 0 |
"""

import math
from typing import NamedTuple

import numpy as np

from bellmark.classic.acting import Actor, Step, move_toward, note_value, step_size
from bellmark.classic.policies import Policy, draw_action, output_limits
from bellmark.classic.rules.n_step import Recent, keep
from bellmark.classic.rules.rule import Rule
from bellmark.classic.rules.traces import Live, clear, follow_traces, mark, mark_dutch
from bellmark.classic.settings import Options
from bellmark.classic.values import Values, add, value
from bellmark.core.native import jitted, scalars
from bellmark.envs.actions import Actions, Ranges
from bellmark.exploration.schedules import exponential

Array = np.ndarray
# The signal's size is a mean over about this many steps.
SIZE_MEMORY = 10_000


class Ascent(NamedTuple):
    policy: Policy
    # The first and the last alpha of the policy.
    step_sizes: tuple[float, float]
    relative: bool
    discounted: bool
    # Whether the signal leaves out v(S).
    baseline: bool
    signal: Array
    live: Live
    recent: Recent


@jitted
def policy_step(actor: Actor, ascent: Ascent, square: float) -> float:
    """Alpha; if `relative`, over the sizes of the features and of the signal, whose `square` this is."""
    now, seen = actor.now[0], ascent.signal[0]
    size = exponential(ascent.step_sizes[0], ascent.step_sizes[1], now.share)
    if not ascent.relative:
        return size
    seen.count = min(seen.count + 1, SIZE_MEMORY)
    seen.square += (square - seen.square) / seen.count
    return size / max(math.sqrt(seen.square) * now.largest_square, 1e-300)


@jitted
def direction(actor: Actor, ascent: Ascent, state: int, output: int, time: int) -> float:
    """The score; if `relative`, a Gaussian's mean moves by less as its variance shrinks (Williams 1992)."""
    score = ascent.policy.scores[state, output] * (actor.habits.gamma**time if ascent.discounted else 1.0)
    return score * ascent.policy.units[state, output] ** 2 if ascent.relative else score


@jitted
def ascend(actor: Actor, ascent: Ascent, state: int, time: int, signal: float, doubt: float) -> None:
    """The signal's error, `doubt`, adds to its size. That keeps an actor from running ahead of its critic."""
    change = policy_step(actor, ascent, signal * signal + doubt * doubt) * signal
    for output in range(len(ascent.policy.outputs)):
        add(
            actor.values,
            actor.values.weights,
            state,
            1 + output,
            change * direction(actor, ascent, state, output, time),
        )


@jitted
def reinforce(actor: Actor, ascent: Ascent, step: Step) -> None:
    """An episode that was cut short takes the value of where it stopped for the rest."""
    recent, values = ascent.recent, actor.values
    steps = keep(recent, step) + 1
    if not step.ended and steps < len(recent.states):
        return
    # The baselines are read first: one that had moved toward this episode's returns would bias the gradient.
    signals, later = recent.ratios, step.discount * value(values, step.next_state, 0)
    for t in range(steps - 1, -1, -1):
        recent.rewards[t] += later
        signals[t] = recent.rewards[t] - ascent.baseline * value(values, recent.states[t], 0)
        later = actor.habits.gamma * recent.rewards[t]
    for t in range(steps):
        ascend(actor, ascent, recent.states[t], step.time + 1 - steps + t, signals[t], 0.0)
        move_toward(actor, recent.states[t], 0, recent.rewards[t], 1.0)


@jitted
def advantage(values: Values, policy: Policy, state: int) -> float:
    """Of the action chosen there. It is linear in the score, as a compatible critic is (Sutton et al. 2000)."""
    total, outputs = 0.0, len(policy.outputs)
    for output in range(outputs):
        total += value(values, state, 1 + outputs + output) * policy.scores[state, output] * policy.units[state, output]
    return total


@jitted
def q_actor_critic(actor: Actor, ascent: Ascent, step: Step) -> None:
    """The critic is Sarsa(lambda), with q(s, a) = v(s) + advantage(s, a)."""
    values, policy, outputs = actor.values, ascent.policy, len(ascent.policy.outputs)
    level, edge = value(values, step.state, 0), advantage(values, policy, step.state)
    following = value(values, step.next_state, 0) + advantage(values, policy, step.next_state)
    error = step.reward + step.discount * following - level - edge
    ascend(actor, ascent, step.state, step.time, edge if ascent.baseline else level + edge, error)

    if step.time == 0:
        clear(ascent.live)
    rate = step_size(actor, step.state, 0) / (1 + 3 * len(policy.amounts))  # A Gaussian's scores are that much longer.
    mark_dutch(ascent.live, values, step.state, rate)
    for output in range(outputs):
        feature = policy.scores[step.state, output] * policy.units[step.state, output]
        mark(ascent.live, values, step.state, 1 + outputs + output, rate, feature)
    follow_traces(actor, ascent.live, step, error)


@jitted
def td_actor_critic(actor: Actor, ascent: Ascent, step: Step) -> None:
    values = actor.values
    error = step.reward + step.discount * value(values, step.next_state, 0) - value(values, step.state, 0)
    if step.time == 0:
        clear(ascent.live)
    mark_dutch(ascent.live, values, step.state, step_size(actor, step.state, 0))
    rate = policy_step(actor, ascent, error * error)
    for output in range(len(ascent.policy.outputs)):
        mark(ascent.live, values, step.state, 1 + output, 0.0, direction(actor, ascent, step.state, output, step.time))
    for place in range(ascent.live.list[0].length):  # A large error must shrink the step of the older traces too.
        if ascent.live.entries[place] % values.weights.shape[1]:
            ascent.live.rates[place] = rate
    follow_traces(actor, ascent.live, step, error)


@jitted
def choose(actor: Actor, ascent: Ascent, state: int, legal: Array, given: Array, at_random: bool) -> None:
    draw_action(actor, ascent.policy, state, legal)
    note_value(actor, value(actor.values, state, 0))


class Reinforce(Rule):
    learn, choose, looks_ahead = staticmethod(reinforce), staticmethod(choose), True
    # How many of the weights' columns each output has.
    shares = 1

    def __init__(self, options: Options, values: Values, actions: Actions) -> None:
        super().__init__(options, values)
        slots, outputs = len(values.indices), (values.weights.shape[1] - 1) // self.shares
        self.amounts = np.zeros(actions.width, np.float32)
        limits = output_limits(actions) if isinstance(actions, Ranges) else np.zeros((2, 0))
        first, last = options.policy_step_size, options.final_policy_step_size
        self.memory = Ascent(
            Policy(limits, np.zeros(outputs), self.amounts, np.zeros((slots, outputs)), np.ones((slots, outputs))),
            step_sizes=(first, first if last is None else last),
            relative=options.relative_step,
            discounted=options.discount_gradient,
            baseline=options.baseline,
            signal=scalars(count=np.int64, square=float),
            live=Live.blank(options, values.weights.size),
            recent=Recent.blank(slots - 1),
        )

    @classmethod
    def columns(cls, outputs: int) -> int:
        return 1 + cls.shares * outputs

    @staticmethod
    def slots(options: Options) -> int:
        return options.longest_episode + 1


class TDActorCritic(Reinforce):
    learn, slots = staticmethod(td_actor_critic), staticmethod(Rule.slots)


class QActorCritic(TDActorCritic):
    learn, shares = staticmethod(q_actor_critic), 2
