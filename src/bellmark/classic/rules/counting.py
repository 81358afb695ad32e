"""A table model counted from experience."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bellmark.classic.acting import Actor, Step, mask_of
from bellmark.classic.rules.rule import Rule
from bellmark.core.draws import uniform
from bellmark.core.errors import BellmarkError
from bellmark.core.native import jitted, scalars
from bellmark.core.protocols import State
from bellmark.exploration.rules import best_value
from bellmark.mdp.listing import ENDS

if TYPE_CHECKING:
    from bellmark.mdp.model import MDP

Array = np.ndarray
LINKS = ("state", "action", "successor", "sibling", "rival")
# `sibling` is the pair's next outcome, and `rival` the next outcome with the same successor. Place 0 means none.
OUTCOME = np.dtype([("count", float), ("reward", float), *((name, np.int32) for name in LINKS)], align=True)
KEPT = ("state", "action", "successor", "reward", "count")
STEPS_AT_A_TIME = 50_000


class Model(NamedTuple):
    sizes: Array
    outcomes: Array
    # (states, actions): each pair's first outcome, and the sum of its outcomes' counts.
    first: Array
    tries: Array
    # For each state, and last for an ending, the first outcome that leads to it.
    into: Array
    # The states in which something has been tried.
    seen: Array
    # Whether a pair's first surprise cuts its old count to 1, as suits a world that changes.
    forgetful: bool


@jitted
def find(model: Model, state: int, action: int, successor: int) -> int:
    """An outcome is in two lists, its pair's and its successor's, so the search ends with the shorter."""
    one, other = model.first[state, action], model.into[successor]
    while one and other:
        if model.outcomes[one].successor == successor:
            return one
        if model.outcomes[other].state == state and model.outcomes[other].action == action:
            return other
        one, other = model.outcomes[one].sibling, model.outcomes[other].rival
    return 0


@jitted
def count(model: Model, state: int, action: int, successor: int, reward: float, weight: float) -> None:
    sizes, pair, place = model.sizes[0], (state, action), find(model, state, action, successor)
    if not place:
        older = model.first[pair]
        if model.forgetful and older and not model.outcomes[older].sibling:
            model.outcomes[older].count = model.tries[pair] = 1.0
        if model.tries[state].sum() == 0:
            model.seen[sizes.states], sizes.states = state, sizes.states + 1
        model.first[pair] = place = sizes.outcomes = sizes.outcomes + 1
        new = model.outcomes[place]
        new.state, new.action, new.successor, new.sibling = state, action, successor, older
        new.rival, model.into[successor] = model.into[successor], place
    outcome = model.outcomes[place]
    outcome.count, model.tries[pair] = outcome.count + weight, model.tries[pair] + weight
    outcome.reward += weight * (reward - outcome.reward) / outcome.count


@jitted
def count_step(model: Model, step: Step) -> None:
    count(model, step.state, step.action, ENDS if step.terminated else step.next_state, step.reward, 1.0)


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


def model_from(tensors: Mapping[str, Array], states: Sequence[Any], actions: Sequence[Any]) -> MDP:
    from bellmark.mdp.counted import counted_model

    state, action, successor, reward, counts = columns = [tensors.get(f"model.{name}", np.zeros(())) for name in KEPT]
    ranges = ((state, 0, len(states)), (action, 0, len(actions)), (successor, ENDS, len(states)))
    if not (
        all(column.shape == (state.size,) for column in columns)
        and all(part.dtype == np.int32 and ((low <= part) & (part < high)).all() for part, low, high in ranges)
        and (counts > 0).all()
    ):
        raise BellmarkError("The saved model is damaged: its outcomes do not fit its table.")
    return counted_model(states, actions, (state, action, successor), reward, counts)


class Counting(Rule):
    """For tables only. Its memory has a field `model`."""

    def new_model(self, forgetful: bool = False) -> Model:
        shape, sizes = self.values.weights.shape, scalars(outcomes=np.int64, states=np.int64)
        by_state = np.zeros(shape[0] + 1, np.int32), np.zeros(shape[0], np.int64)
        return Model(sizes, np.zeros(1, OUTCOME), np.zeros(shape, np.int32), np.zeros(shape), *by_state, forgetful)

    def most_outcomes(self, steps: int) -> int:
        return steps

    def make_room(self, steps: int) -> int:
        model, steps = self.memory.model, min(steps, STEPS_AT_A_TIME)
        if (needed := model.sizes["outcomes"].item() + self.most_outcomes(steps) + 1) > len(model.outcomes):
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
        return {f"model.{name}": outcomes[name].copy() for name in KEPT}
