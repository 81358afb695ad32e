"""The agent's side of every step: see, choose, and hand the step to a rule. Both loops call `begin` and `respond`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bellmark.classic.values import Values, add, dot, each_value, is_table, state_of, value
from bellmark.core.draws import pick, uniform
from bellmark.core.native import jitted, scalars
from bellmark.envs.walker import BETWEEN_EPISODES
from bellmark.exploration.rules import EPSILON_GREEDY, UCB, epsilon_greedy_action, explore, greedy_chance
from bellmark.exploration.schedules import exponential, linear

Array = np.ndarray
DECAYS = ("linear", "exponential", "inverse")
LINEAR, EXPONENTIAL, INVERSE = range(3)
TARGET, BEHAVIOUR = range(2)
SCHEDULES_EVERY = 32


class Habits(NamedTuple):
    gamma: float
    predicts: bool
    greedy_target: bool
    exploring_starts: bool
    # Whether a table's masks must be learned from what is seen, for want of a model that gives them.
    watches_masks: bool
    # Whether the rule reads the chances of a choice, or its ratio.
    needs_chances: bool
    exploration: int
    decay: int
    # The first and last of epsilon, the temperature or the confidence; and of the step size.
    levels: tuple[float, float]
    step_sizes: tuple[float, float]
    patience: float
    relative_level: bool


class Actor(NamedTuple):
    values: Values
    habits: Habits
    now: Array
    stream: Array
    # For a table with masks, each state's legal actions and a spare row; otherwise one row that allows all.
    masks: Array
    # Shaped like the weights, or empty: each one's choices, for UCB; and its updates, if its step size falls with them.
    counts: Array
    updates: Array
    # One entry for each action: room for values and for counts, and the chances of the last choice.
    room: Array
    tries: Array
    chances: Array


class Step(NamedTuple):
    """S, A, R, S', A'. After termination the discount is 0, and S' and A' repeat S and A."""

    # Its place in the episode, from 0.
    time: int
    state: int
    action: int
    reward: float
    discount: float
    next_state: int
    next_action: int
    next_legal: Array
    # pi / b of the action that the step's target rests on: A in prediction, and A' in control. 1 on policy.
    ratio: float
    terminated: bool
    ended: bool


def new_now() -> Array:
    counts = ("steps", "episodes", "horizon_steps", "horizon_episodes", "slot", "state", "action", "length", "longest")
    amounts = (
        "progress",
        "share",
        "level",
        "step_size",
        "ratio",
        "gain",
        "largest_square",
        "largest_value",
        "largest_reward",
    )
    sums = ("patience", "terminations", "unreported", "returns", "lengths")
    now = scalars(**dict.fromkeys(counts, np.int64), **dict.fromkeys(amounts + sums, float), masks_vary=bool)
    now["action"], now["ratio"] = BETWEEN_EPISODES, 1
    return now


@jitted
def follow_schedules(actor: Actor) -> None:
    now, habits = actor.now[0], actor.habits
    share = now.progress
    if now.horizon_steps:
        share = now.steps / now.horizon_steps
    elif now.horizon_episodes:
        share = now.episodes / now.horizon_episodes
    now.share = share
    if habits.decay == INVERSE:
        now.level = max(habits.levels[0] / (now.episodes + 1), habits.levels[1])
    elif habits.decay == LINEAR:
        now.level = linear(habits.levels[0], habits.levels[1], share)
    else:
        now.level = exponential(habits.levels[0], habits.levels[1], share)
    if habits.relative_level:
        now.level *= now.largest_reward or 1.0
    now.patience = habits.patience
    if habits.predicts:  # A value must be updated about once for each step that news of a reward has to travel.
        now.patience *= max(1, 1 / max(1 - habits.gamma, (now.terminations + 1) / (now.steps + 1)))
    now.step_size = exponential(habits.step_sizes[0], habits.step_sizes[1], share)


@jitted
def step_size(actor: Actor, state: int, action: int) -> float:
    """Alpha for one update. With features it is over their largest squared length yet, so it suits any scale."""
    now, patience = actor.now[0], actor.now[0].patience
    if not is_table(actor.values):
        return now.step_size / max(now.largest_square, 1e-300)
    if not patience:
        return now.step_size
    root = math.sqrt(patience / (patience + actor.updates[state, action]))
    actor.updates[state, action] += 1
    return now.step_size * root * math.sqrt(root)


@jitted
def move_toward(actor: Actor, state: int, action: int, target: float, weight: float) -> None:
    """w += alpha (target - q(s, a)) x(s, a)"""
    change = weight * step_size(actor, state, action) * (target - value(actor.values, state, action))
    add(actor.values, actor.values.weights, state, action, change)


@jitted
def mask_of(actor: Actor, state: int) -> int:
    """Its row in `actor.masks`."""
    return state if len(actor.masks) > 1 else 0


@jitted
def perceive(actor: Actor, row: Array, legal: Array) -> int:
    now, values = actor.now[0], actor.values
    if not is_table(values):
        now.slot = (now.slot + 1) % len(values.indices)
    state = state_of(values, row, now.slot)
    if not is_table(values):
        square = 0.0
        for amount in values.amounts[state]:
            square += amount * amount
        now.largest_square = max(now.largest_square, square)
    elif actor.habits.watches_masks:
        known, seen, differs = actor.masks[state], False, False
        for action in range(len(legal)):
            seen, differs = seen | known[action], differs | (known[action] != legal[action])
        if differs:
            now.masks_vary |= seen
            for action in range(len(legal)):
                known[action] = legal[action]
    return state


@jitted
def choose_by_chances(actor: Actor, state: int, estimates: Array, legal: Array) -> int:
    now, habits, values = actor.now[0], actor.habits, actor.values
    if habits.exploration == UCB:
        for action in range(len(legal)):
            actor.tries[action] = dot(values, actor.counts, state, action)
    explore(habits.exploration, now.level, estimates, legal, actor.tries, actor.chances)
    action = pick(actor.chances, uniform(actor.stream))
    if habits.exploration == UCB:
        add(values, actor.counts, state, action, 1 / max(now.largest_square, 1.0))
    if habits.greedy_target:
        now.ratio = greedy_chance(estimates, legal, action) / actor.chances[action]
    return action


@jitted
def note_value(actor: Actor, estimate: float) -> None:
    now, size = actor.now[0], abs(estimate)
    if not size <= now.largest_value:
        now.largest_value = size if size < np.inf else np.inf


@jitted
def choose(actor: Actor, memory: Any, state: int, legal: Array, given: Array, at_random: bool) -> None:
    """Sets the action, and its importance ratio. `given` is the chances of the policy and of the behaviour."""
    now, habits, values = actor.now[0], actor.habits, actor.values
    if habits.predicts:
        now.action = pick(given[BEHAVIOUR], uniform(actor.stream))
        now.ratio = given[TARGET, now.action] / given[BEHAVIOUR, now.action]
        note_value(actor, value(values, state, 0))
    else:
        estimates = values.weights[state] if is_table(values) else actor.room
        if not is_table(values):
            each_value(values, state, estimates)
        if at_random or (habits.exploration == EPSILON_GREEDY and not habits.needs_chances):
            action = epsilon_greedy_action(
                estimates, legal, 1.0 if at_random else now.level, actor.stream, actor.chances
            )
        else:
            action = choose_by_chances(actor, state, estimates, legal)
        now.action = action
        note_value(actor, estimates[action])


def beginner(choose: Callable[..., None]) -> Callable[..., int]:
    def begin(actor: Actor, memory: Any, row: Array, legal: Array, given: Array) -> int:
        now = actor.now[0]
        if now.horizon_episodes or actor.habits.decay == INVERSE or not now.steps:
            follow_schedules(actor)
        now.state, now.length, now.gain = perceive(actor, row, legal), 0, 0.0
        choose(actor, memory, now.state, legal, given, actor.habits.exploring_starts)
        return now.action

    return begin


@jitted
def count_step(actor: Actor, reward: float, ended: bool) -> None:
    now = actor.now[0]
    now.steps, now.length, now.gain = now.steps + 1, now.length + 1, now.gain + reward
    now.largest_reward = max(now.largest_reward, abs(reward))
    if now.steps % SCHEDULES_EVERY == 0:
        follow_schedules(actor)
    if ended:
        now.episodes, now.unreported, now.longest = now.episodes + 1, now.unreported + 1, max(now.longest, now.length)
        now.returns, now.lengths, now.action = now.returns + now.gain, now.lengths + now.length, BETWEEN_EPISODES


def responder(
    choose: Callable[..., None], learn: Callable[[Actor, Any, Step], None], looks_ahead: bool
) -> Callable[..., int]:
    """A rule that `looks_ahead` is told the next action. Any other learns first, and the choice then sees that."""

    def respond(
        actor: Actor,
        memory: Any,
        reward: float,
        terminated: bool,
        truncated: bool,
        row: Array,
        legal: Array,
        given: Array,
    ) -> int:
        now, habits, ended = actor.now[0], actor.habits, terminated or truncated
        state, action, ratio = now.state, 0 if habits.predicts else now.action, now.ratio if habits.predicts else 1.0
        # An episode that was only cut short still has a future, so it is seen and valued like any other step.
        if not terminated:
            now.state = perceive(actor, row, legal)
            if looks_ahead:
                choose(actor, memory, now.state, legal, given, False)
                ratio = ratio if habits.predicts else now.ratio
        discount, next_action = 0.0 if terminated else habits.gamma, 0 if habits.predicts else now.action
        step = Step(
            now.length, state, action, reward, discount, now.state, next_action, legal, ratio, terminated, ended
        )
        learn(actor, memory, step)
        if not looks_ahead and not ended:
            choose(actor, memory, now.state, legal, given, False)
        now.terminations += terminated
        count_step(actor, reward, ended)
        return now.action

    return respond
