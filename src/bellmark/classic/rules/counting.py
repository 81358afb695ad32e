"""A table model counted from experience, and batch TD, whose fixed point is that model's exact values."""

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bellmark.classic.acting import Actor, Step, mask_of
from bellmark.classic.rules.rule import Rule
from bellmark.classic.settings import Options
from bellmark.classic.values import Values
from bellmark.core.draws import uniform
from bellmark.core.errors import Notice
from bellmark.core.native import jitted, scalars
from bellmark.core.protocols import State
from bellmark.exploration.rules import best_value

if TYPE_CHECKING:
    from bellmark.mdp.model import MDP

Array = np.ndarray
ENDS = -1
LINKS = ("state", "action", "successor", "sibling", "rival")
# `sibling` is the pair's next outcome, and `rival` the next outcome with the same successor. Place 0 means none.
OUTCOME = np.dtype([("count", float), ("reward", float), *((name, np.int32) for name in LINKS)], align=True)
STEPS_AT_A_TIME = 50_000


class Model(NamedTuple):
    sizes: Array
    outcomes: Array
    # (states, actions): each pair's first outcome, and the sum of its outcomes' counts.
    first: Array
    tries: Array
    # For each state, the first outcome that leads to it.
    into: Array
    # The states in which something has been tried.
    seen: Array
    # Whether a pair's first surprise cuts its old count to 1, as suits a world that changes.
    forgetful: bool


@jitted
def count(model: Model, step: Step) -> None:
    sizes, pair, successor = model.sizes[0], (step.state, step.action), ENDS if step.terminated else step.next_state
    place = model.first[pair]
    while place and model.outcomes[place].successor != successor:
        place = model.outcomes[place].sibling
    if not place:
        older = model.first[pair]
        if model.forgetful and older and not model.outcomes[older].sibling:
            model.outcomes[older].count = model.tries[pair] = 1.0
        if model.tries[step.state].sum() == 0:
            model.seen[sizes.states], sizes.states = step.state, sizes.states + 1
        model.first[pair] = place = sizes.outcomes = sizes.outcomes + 1
        new = model.outcomes[place]
        new.state, new.action, new.successor, new.sibling = step.state, step.action, successor, older
        if successor != ENDS:
            new.rival, model.into[successor] = model.into[successor], place
    outcome = model.outcomes[place]
    outcome.count, model.tries[pair] = outcome.count + 1, model.tries[pair] + 1
    outcome.reward += (step.reward - outcome.reward) / outcome.count


@jitted
def sample(model: Model, state: int, action: int, stream: Array) -> int:
    """The place of one of a tried pair's outcomes, drawn as often as it was seen."""
    place = model.first[state, action]
    if model.outcomes[place].sibling:
        left = uniform(stream) * model.tries[state, action] - model.outcomes[place].count
        while left >= 0 and model.outcomes[place].sibling:
            place = model.outcomes[place].sibling
            left -= model.outcomes[place].count
    return place


@jitted
def state_value(actor: Actor, table: Array, state: int) -> float:
    return 0.0 if state == ENDS else best_value(table[state], actor.masks[mask_of(actor, state)])


@jitted
def expected_update(actor: Actor, model: Model, table: Array, state: int, action: int) -> None:
    """Q(s, a) = the mean of r + gamma V(s') over a tried pair's outcomes"""
    place, total = model.first[state, action], 0.0
    while place:
        outcome = model.outcomes[place]
        total += outcome.count * (outcome.reward + actor.habits.gamma * state_value(actor, table, outcome.successor))
        place = outcome.sibling
    table[state, action] = total / model.tries[state, action]


def model_from(tensors: Mapping[str, Array], states: Sequence[Any], actions: Sequence[Any]) -> "MDP":
    from bellmark.mdp.counted import counted_model

    outcomes = tensors["model.state"], tensors["model.action"], tensors["model.successor"]
    return counted_model(states, actions, outcomes, tensors["model.reward"], tensors["model.count"])


class Counting(Rule):
    """For tables only. Its memory has a field `model`."""

    def new_model(self, forgetful: bool = False) -> Model:
        shape, sizes = self.values.weights.shape, scalars(outcomes=np.int64, states=np.int64)
        by_state = np.zeros(shape[0], np.int32), np.zeros(shape[0], np.int64)
        return Model(sizes, np.zeros(1, OUTCOME), np.zeros(shape, np.int32), np.zeros(shape), *by_state, forgetful)

    def make_room(self, steps: int) -> int:
        model, steps = self.memory.model, min(steps, STEPS_AT_A_TIME)
        if (needed := model.sizes["outcomes"].item() + steps + 1) > len(model.outcomes):
            outcomes = np.zeros(2 * needed, OUTCOME)
            outcomes[: len(model.outcomes)] = model.outcomes
            self.memory = self.memory._replace(model=model._replace(outcomes=outcomes))
        return steps

    def make_room_for(self, saved: State) -> None:
        outcomes = np.zeros(len(saved["model"]["outcomes"]) // OUTCOME.itemsize, OUTCOME)
        self.memory = self.memory._replace(model=self.memory.model._replace(outcomes=outcomes))

    def tensors(self) -> dict[str, Array]:
        model = self.memory.model
        outcomes = model.outcomes[1 : model.sizes["outcomes"].item() + 1]
        return {f"model.{name}": outcomes[name].copy() for name in ("state", "action", "successor", "count", "reward")}


class Counted(NamedTuple):
    model: Model


@jitted
def only_count(_: Actor, counted: Counted, step: Step) -> None:
    count(counted.model, step)


class CertaintyEquivalence(Counting):
    learn, solves = staticmethod(only_count), True

    def __init__(self, options: Options, values: Values) -> None:
        super().__init__(options, values)
        self.memory = Counted(self.new_model())

    def learned(self) -> Array:
        from bellmark.mdp.solving import solve

        table = self.values.weights
        if self.memory.model.sizes["outcomes"].item():
            mdp = model_from(self.tensors(), range(len(table)), range(1))
            with warnings.catch_warnings(action="ignore", category=Notice):
                table[:, 0] = solve(mdp, self.options.gamma, tolerance=1e-9).values
        return table
