"""A trained table or set of linear weights."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bellmark.classic import algorithms
from bellmark.classic.coding import KINDS, Axis, Coding, baird_features
from bellmark.classic.rules.counting import model_from
from bellmark.classic.settings import Classic, Options
from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError
from bellmark.core.pairs import literal_or_text
from bellmark.core.user_code import UserCode
from bellmark.exploration.rules import chances_of
from bellmark.mdp.listing import ONLY_ACTION
from bellmark.runs.agents import Interface
from bellmark.runs.value_agent import ValueAgent

if TYPE_CHECKING:
    from bellmark.mdp.model import MDP

Array = np.ndarray
SETTINGS = {
    value.algorithm: value
    for value in vars(algorithms).values()
    if isinstance(value, type) and issubclass(value, Classic) and value is not Classic
}


def own_function(features: UserCode | None, recorded_names: Sequence[str]) -> Callable[[Any], Any] | None:
    """The user's features. They get a recorded state itself, as a number or a tuple if it reads as one."""
    if features is None or not recorded_names:
        return None if features is None else features.value
    return lambda index: features.value(literal_or_text(recorded_names[index]))


def coding_for(interface: Interface, options: Options, own: Callable[[Any], Any] | None, own_size: int) -> Coding:
    is_ours = options.is_table or options.features in (*KINDS, "baird")
    if own is None and not is_ours:
        raise BellmarkError(
            f"This agent uses your own features, {options.features}, and an agent file holds no code. Name them "
            "again with --features file.py:Name (features= in Python)."
        )
    if own is not None and is_ours:
        raise BellmarkError("This agent has no features or network of yours, so yours do not apply.")
    function = own or (baird_features if options.features == "baird" else None)
    return Coding(interface.observations, options, None if function is None else (function, own_size))


def levels(options: Options) -> tuple[float, float]:
    """The first and the last epsilon, temperature or confidence."""
    return {
        "greedy": (0.0, 0.0),
        "epsilon-greedy": (options.epsilon, options.final_epsilon),
        "softmax": (options.temperature, options.final_temperature),
        "ucb": (options.confidence, options.confidence),
    }[options.exploration]


class Weighted:
    """What an agent made of a table or of linear weights has, whatever they stand for."""

    interface: Interface

    def estimates(self, frames: Array) -> Array:
        return self._coding.estimate(self.weights, self._coding.rows(frames[:, -1]))[0]

    @property
    def cells(self) -> list[tuple[Axis, int]]:
        return self._coding.cells

    def _take_weights(self, record: AgentRecord, features: UserCode | None, columns: Callable[[], int]) -> None:
        description, weights = record.description, record.tensors["weights"]
        self.settings = SETTINGS[description["algorithm"]](**description["settings"])
        self._options = self.settings.options
        own = own_function(features, description["states"] if description["by_name_only"] else ())
        self._coding = coding_for(self.interface, self._options, own, len(weights))
        # Native code trusts these shapes.
        shape = (self._coding.features.size, columns())
        if weights.shape != shape or weights.dtype != float or not np.isfinite(weights).all():
            raise BellmarkError(f"The saved weights are damaged: they must be finite float64 of shape {shape}.")
        self.weights = np.array(weights, order="C")


class ClassicAgent(Weighted, ValueAgent):
    """`weights` is (cells or features, actions), with one column if it evaluated a policy."""

    def __init__(self, record: AgentRecord, features: UserCode | None = None) -> None:
        ValueAgent.__init__(self, record)
        self._take_weights(record, features, lambda: 1 if self._predicts else self.actions.count)
        self._masks = record.tensors.get("masks")
        table = (len(self.weights), self.interface.actions.count)
        if self._masks is not None and (self._masks.shape != table or self._masks.dtype != bool):
            raise BellmarkError(f"The saved masks are damaged: they must be flags of shape {table}.")

    @functools.cached_property
    def states(self) -> list[Any]:
        """Where observations are discrete, their names or values, in the order of a table's rows."""
        if self._numbers:
            return list(self._numbers)
        if not self._options.is_table or not all(axis.values for axis in self._coding.axes):
            raise BellmarkError(
                "Only a table over discrete observations lists its states. Ask agent.value(observation)."
            )
        ranges = [range(first := int(axis.low) + axis.start, first + axis.values) for axis in self._coding.axes]
        return list(ranges[0] if len(ranges) == 1 else itertools.product(*ranges))

    @property
    def values(self) -> dict[Any, float]:
        """Each state's value, for each of `states`."""
        if not self._options.is_table:
            return {name: self.value(name, np.ones(self.interface.actions.count)) for name in self.states}
        legal: Any = True
        if self._masks is not None and not self._predicts:
            legal = self._masks | ~self._masks.any(axis=1, keepdims=True)
        return dict(zip(self.states, self.weights.max(axis=1, where=legal, initial=-np.inf).tolist(), strict=True))

    @functools.cached_property
    def mdp(self) -> MDP:
        """The model that it counted from experience. A state in which it tried nothing is terminal."""
        tensors = self._record.tensors
        if "model.state" not in tensors:
            raise BellmarkError(
                f"{self.settings.algorithm} keeps no model. dyna-q, q-planning, prioritised-sweeping and batch-td do."
            )
        is_listed = all(axis.values for axis in self._coding.axes)
        names = [ONLY_ACTION] if self._predicts else self.interface.actions.names
        return model_from(tensors, self.states if is_listed else range(len(self.weights)), names)

    def _explore(self, values: Array, legal: Array) -> Array:
        return chances_of(self._options.exploration, levels(self._options)[1], values, legal)

    def _see(self, observation: Any, mask: Any, required: bool) -> tuple[Array, Array]:
        if mask is None and self._masks is not None and not self.interface.observations.has_mask:
            frames = self._frames(observation)
            stored = self._masks[self._coding.estimate(self.weights, self._coding.rows(frames[:, -1]))[1][0]]
            if stored.any():
                return frames, stored
        return super()._see(observation, mask, required)
