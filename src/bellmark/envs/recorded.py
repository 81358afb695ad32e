"""Recorded episodes, as an environment that plays them back in turn. Prediction learners take it like any other."""

import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium as gym
import numpy as np

from bellmark.core.errors import BellmarkError, users_code
from bellmark.core.files import user_path
from bellmark.mdp.listing import ENDS, ONLY_ACTION
from bellmark.tables.settings import TableSettings

if TYPE_CHECKING:
    from bellmark.mdp.model import MDP

FORM = "Each episode is a list of (state, reward) or (state, action, reward)"


class Log(NamedTuple):
    """One entry of each array for each step, episode after episode."""

    states: Sequence[str]
    actions: Sequence[Any]
    state: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    successor: np.ndarray
    is_last: np.ndarray


class Episodes(gym.Env[Any, Any]):
    """A step is a state that was left, perhaps the action taken there, and the reward that followed.

    An episode ends after its last step, unless that has a reward of None: then it was cut short in that state.
    """

    def __init__(self, episodes: Iterable[Iterable[Sequence[Any]]] | Log) -> None:
        self.episodes = episodes if isinstance(episodes, Log) else _from_lists(episodes)
        self.states, self.count = self.episodes.states, int(self.episodes.is_last.sum())
        self.observation_space, self.action_space = gym.spaces.Discrete(len(self.states)), gym.spaces.Discrete(1)
        self._firsts, self._next_episode, self._place = np.flatnonzero(np.roll(self.episodes.is_last, 1)), 0, 0

    @property
    def longest(self) -> int:
        return int(np.diff(self._firsts, append=len(self.episodes.state)).max())

    @classmethod
    def read(cls, path: str | os.PathLike[str], **settings: Any) -> Episodes:
        """From a table of episode, state and reward. The settings are `columns`, `sheet`, `encoding` and `decimal`."""
        from bellmark.envs.recorded_table import read_log

        return cls(read_log(user_path(path), TableSettings(**settings)))

    @functools.cached_property
    def mdp(self) -> MDP:
        """The model counted from these episodes."""
        from bellmark.mdp.counted import counted_model

        log = self.episodes
        outcomes = (log.state, log.action, log.successor)
        return counted_model(log.states, log.actions, outcomes, log.reward, np.ones(len(log.state)))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._place, self._next_episode = self._firsts.item(self._next_episode), (self._next_episode + 1) % self.count
        return self.episodes.state.item(self._place), {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        log, place = self.episodes, self._place
        successor, is_last = log.successor.item(place), log.is_last.item(place)
        self._place += not is_last
        return max(successor, 0), log.reward.item(place), successor == ENDS, is_last and successor != ENDS, {}

    def state_dict(self) -> dict[str, int]:
        return {"next_episode": self._next_episode, "place": self._place}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        self._next_episode, self._place = state["next_episode"], state["place"]

    def __deepcopy__(self, memo: Any) -> Episodes:
        return Episodes(self.episodes)


def link_steps(
    names: tuple[Sequence[str], Sequence[Any]],
    episode: np.ndarray,
    state: np.ndarray,
    action: np.ndarray,
    reward: np.ndarray,
) -> Log:
    """From rows in playing order. A last row whose reward is NaN only says where its episode was cut short."""
    successor = np.where(np.diff(episode, append=-1) == 0, np.roll(state, -1), ENDS)
    kept = ~np.isnan(reward)
    if not kept.any():
        raise BellmarkError("The episodes hold no steps.")
    successor[~np.isin(successor, state[kept])] = ENDS  # A state that is never left is terminal.
    is_last = np.diff(episode[kept], append=-1) != 0
    return Log(*names, state[kept], action[kept], reward[kept], successor[kept], is_last)


def _from_lists(episodes: Iterable[Iterable[Sequence[Any]]]) -> Log:
    states: dict[str, int] = {}
    actions: dict[Any, int] = {}
    rows, rewards = [], []
    with users_code(f"{FORM}. Reading them"):
        for number, steps in enumerate(map(list, episodes)):
            for place, step in enumerate(steps):
                where = f"Step {place + 1} of episode {number + 1}"
                if isinstance(step, str) or len(step) not in (2, 3):
                    raise BellmarkError(f"{where} is {step!r:.60}. {FORM}.")
                cut = step[-1] is None and place == len(steps) - 1
                if not cut and (step[-1] is None or not np.isfinite(float(step[-1]))):
                    raise BellmarkError(f"{where} has the reward {step[-1]}, which is not a finite number.")
                action = 0 if cut else actions.setdefault(step[1] if len(step) == 3 else ONLY_ACTION, len(actions))
                rows.append((number, states.setdefault(str(step[0]), len(states)), action))
                rewards.append(np.nan if cut else float(step[-1]))
    episode, state, taken = np.array(rows, np.int64).reshape(-1, 3).T
    return link_steps((list(states), list(actions)), episode, state, taken, np.array(rewards))
