"""The Markov decision process, and the ways to build one."""

import functools
import os
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from bellmark.core.displayed import Displayed
from bellmark.core.errors import BellmarkError, Notice, some_names, unknown_name, users_code
from bellmark.core.files import user_path
from bellmark.mdp import assembly, from_arrays, from_gymnasium, from_table, graphs
from bellmark.mdp.dynamics import Array
from bellmark.mdp.from_arrays import Names
from bellmark.mdp.listing import Listing, Transitions
from bellmark.tables.settings import TableSettings

if TYPE_CHECKING:
    from bellmark.mdp.chains import MarkovRewardProcess


class MDP(Displayed):
    """Named states, each with its own actions. A state with none is terminal. Build one with a class method.

    Attributes:
        states, actions: The names, in the order that every array follows.
        minimize: Whether the numbers are costs.
        start: The chance of beginning in each state, if the model says.
        notices: What was assumed or mended in building it.
    """

    def __init__(self, parts: assembly.Parts) -> None:
        if not isinstance(parts, assembly.Parts):
            raise BellmarkError("Build an MDP with MDP.read, from_arrays, from_pairs, from_function or from_env.")
        self.parts, self.states, self.actions = parts, parts.states, parts.actions
        self.minimize, self.start, self.notices = parts.minimize, parts.start, parts.notices
        for notice in self.notices:
            warnings.warn(notice, Notice, stacklevel=3)

    @classmethod
    def read(cls, path: str | os.PathLike[str], *, minimize: bool = False, **settings: Any) -> MDP:
        """From a transition table. The settings are `columns`, `sheet`, `encoding` and `decimal`."""
        return cls(from_table.read(user_path(path), TableSettings(**settings), minimize))

    @classmethod
    def from_env(cls, env: Any, *, env_args: Mapping[str, Any] | None = None, minimize: bool = False) -> MDP:
        """From one of bellmark's finite worlds, or an environment with `P`: an id, "file.py:Name" or an instance."""
        return cls(from_gymnasium.read(env, env_args, minimize))

    @classmethod
    def from_pairs(
        cls,
        states: Any,
        actions: Any,
        transitions: Any,
        rewards: Any,
        *,
        state_names: Names = None,
        action_names: Names = None,
        minimize: bool = False,
    ) -> MDP:
        """Row i of the matrix `transitions` and of `rewards` is the pair of indices (`states[i]`, `actions[i]`)."""
        return cls(from_arrays.from_pairs(states, actions, transitions, rewards, state_names, action_names, minimize))

    @classmethod
    def from_arrays(
        cls,
        transitions: Any,
        rewards: Any,
        order: str | None = None,
        *,
        state_names: Names = None,
        action_names: Names = None,
        minimize: bool = False,
    ) -> MDP:
        """From `transitions[action, state, next]` (order "ass") or `transitions[state, action, next]` ("sas").

        `rewards` is (states, actions), (states,), or shaped like `transitions`.
        """
        return cls(from_arrays.from_arrays(transitions, rewards, order, state_names, action_names, minimize))

    @classmethod
    def from_function(
        cls, transitions: Transitions, states: Iterable[Hashable] = (), *, start: Any = None, minimize: bool = False
    ) -> MDP:
        """`transitions(state)` lists (action, next_state, probability, reward), and nothing for a terminal state.

        The model holds `states`, `start`, and all that they lead to.
        """
        with users_code("Reading `states` as an iterable of names, and `start` as one name,"):
            known, chances = dict.fromkeys(states), None if start is None else {start: 1.0}
        listing = Listing.explore(transitions, known, chances)
        if not listing.states:
            raise BellmarkError("Give the states, or a start state from which to find them.")
        return cls(assembly.from_listing(listing, minimize=minimize))

    @property
    def terminal_states(self) -> list[Any]:
        return [self.states[index] for index in np.flatnonzero(self.is_terminal).tolist()]

    @functools.cached_property
    def has_future(self) -> Array:
        """The mask of states in which something can still happen, unlike FrozenLake's holes, which do have actions."""
        model = self.parts.dynamics
        ahead = model.expected((np.arange(model.size) < len(self.states)).astype(float))
        return np.bincount(model.owners, (ahead > 0) | (model.rewards != 0))[: len(self.states)] > 0

    @functools.cached_property
    def absorbing(self) -> Array:
        """The mask of the dynamics' states that no action leaves, which is how an array writes a terminal one."""
        model = self.parts.dynamics
        return np.bincount(model.owners, graphs.leaves(model, np.arange(model.size))) == 0

    @functools.cached_property
    def is_terminal(self) -> Array:
        return self.parts.pair_actions[self.parts.dynamics.first_pair[: len(self.states)]] < 0

    def index(self, state: Any) -> int:
        """A state's place in `states`. Its name as text will do."""
        return _find(state, self._state_numbers, "state")

    def action_index(self, action: Any) -> int:
        return _find(action, self._action_numbers, "action")

    def actions_in(self, state: Any) -> list[Any]:
        return [
            self.actions[number] for number in self.parts.pair_actions[self.pairs_of(self.index(state))] if number >= 0
        ]

    def pairs_of(self, index: int) -> slice:
        return slice(*self.parts.dynamics.first_pair[index : index + 2].tolist())

    def successors(self, state: Any, action: Any) -> dict[Any, float]:
        """The chance of each next state. None stands for an ending that leads to no state."""
        row = sparse.csr_array(self.parts.dynamics.matrix[[self.pair(state, action)]])
        row.sum_duplicates()
        names = (self.states[index] if index < len(self.states) else None for index in row.indices)
        return dict(zip(names, row.data.tolist(), strict=True))

    def reward(self, state: Any, action: Any) -> float:
        """The mean reward, or cost, of one step."""
        return float(self.parts.dynamics.rewards[self.pair(state, action)])

    def pair(self, state: Any, action: Any) -> int:
        pairs = self.pairs_of(self.index(state))
        for offset in np.flatnonzero(self.parts.pair_actions[pairs] == self.action_index(action)):
            return pairs.start + int(offset)
        offered = self.actions_in(state)
        raise BellmarkError(
            f"State {state!r:.60} has no action {action!r:.60}. "
            + (f"It has {some_names(offered, len(offered))}." if offered else "It is terminal.")
        )

    def under(self, policy: Any = "uniform") -> MarkovRewardProcess:
        """The reward process of following a policy, given in any way that `solve` takes."""
        from bellmark.mdp.chains import MarkovRewardProcess

        return MarkovRewardProcess.of(self, policy)

    def named(self, mask: Array, shown: int = 8) -> str:
        """Some of the states in a mask, for a message."""
        indices = np.flatnonzero(mask[: len(self.states)])
        return some_names((self.states[index] for index in indices[:shown].tolist()), len(indices), shown)

    def __repr__(self) -> str:
        transitions = len(self.parts.dynamics.successors)
        return f"<MDP: {len(self.states):,} states, {len(self.actions):,} actions, {transitions:,} transitions>"

    @functools.cached_property
    def _state_numbers(self) -> dict[Any, int]:
        return _numbered(self.states)

    @functools.cached_property
    def _action_numbers(self) -> dict[Any, int]:
        # A world's named actions also go by the numbers that its environment takes.
        named = self.parts.from_environment and all(isinstance(name, str) for name in self.actions)
        return _numbered(range(len(self.actions)) if named else ()) | _numbered(self.actions)


def _numbered(names: Sequence[Any]) -> dict[Any, int]:
    return {str(name): number for number, name in enumerate(names)} | {name: n for n, name in enumerate(names)}


def _find(name: Any, numbers: dict[Any, int], kind: str) -> int:
    try:
        number = numbers.get(name)
    except TypeError:  # It cannot be a key, though its text may be one.
        number = None
    if number is None and (number := numbers.get(str(name))) is None:
        # Looking for a near name takes too long among very many.
        texts = [key for key in numbers if isinstance(key, str)]
        raise unknown_name(kind, str(name), texts[:10_000], f"The model has {some_names(texts, len(texts))}.")
    return number
