"""One environment, stepped with so little around `step` that a table's learner costs less than a plain loop."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.core.protocols import State
from bellmark.core.recipe import close_env
from bellmark.envs.actions import actions_of
from bellmark.envs.codecs import MASK_KEY, ObservationCodec
from bellmark.envs.local_pool import Journal, load_own_state, own_state
from bellmark.envs.outputs import call_reset, call_step, checked_mask, find_mask, read_flag, read_reward
from bellmark.envs.pool import EnvFault
from bellmark.envs.source import EnvSource
from bellmark.envs.wrappers import time_limit, without_standard_wrappers

# Seeding takes as long as several steps, so short episodes share a seed.
STEPS_FOR_EACH_SEED = 1_000
MOST_REMEMBERED = 200_000
# Of these types, equal observations hash alike and cannot change afterwards.
PLAIN = (int, np.int64, np.int32, tuple)
BETWEEN_EPISODES = -1

# What the learner wants to be told of an observation and its legal actions.
Sight = tuple[np.ndarray, ...]


class Walker:
    def __init__(
        self, source: EnvSource, seed: int, see: Callable[[np.ndarray, np.ndarray], Sight], amounts: np.ndarray
    ) -> None:
        """`see(row, legal)` is asked only once about a discrete observation, and must not keep the row.

        A learner of continuous actions leaves each one's code in `amounts`.
        """
        self._env, self._masked, self._see = source.recipe.make(), source.masked, see
        # Passing through Gymnasium's standard wrappers costs as much as an update, and all that they do is count.
        self._inner = without_standard_wrappers(self._env)
        self._limit, self._elapsed = time_limit(self._env, outside=self._inner) or -1, 0
        self._codec, self._actions = (
            ObservationCodec(source.observation_space),
            actions_of(source.action_space, joint=True),
        )
        self._journal, self._all_legal = Journal(seed, 0, self._actions.width), np.ones(self._actions.count, bool)
        self._amounts = amounts
        self._row = np.zeros(self._codec.size, np.float32)
        self._is_discrete = all(field.kind == "categories" and not field.shape for field in self._codec.fields)
        self._sights: dict[Any, Sight] = {}
        self._sight: Sight = ()

    def walk(
        self,
        begin: Callable[..., int],
        respond: Callable[..., int],
        action: int,
        steps: int,
        episodes: int,
        place: Callable[[], str],
    ) -> None:
        """Stops after `steps` or `episodes`. `begin(*sight)` and `respond(reward, terminated, truncated, *sight)`
        give the next action, and `place` names the present step for a message."""
        env, look, decode, journal = self._inner, self._look, self._actions.decode, self._journal
        amounts = self._amounts if self._actions.width else None
        try:
            for _ in range(steps):
                if action == BETWEEN_EPISODES:
                    fresh = not 0 < len(journal) < STEPS_FOR_EACH_SEED
                    self._sight = look(*(call_reset(env, seed=journal.begin()) if fresh else call_reset(env)))
                    action, self._elapsed = begin(*self._sight), 0
                code = action if amounts is None else amounts.tolist()
                observation, reward, terminated, truncated, info = call_step(env, decode(code))
                reward = read_reward(reward)
                if type(terminated) is not bool or type(truncated) is not bool:
                    terminated, truncated = read_flag(terminated, "terminated"), read_flag(truncated, "truncated")
                if not terminated:
                    self._sight = look(observation, info)
                self._elapsed += 1
                journal.add(code)
                journal.total_reward += reward
                action = respond(reward, terminated, truncated or self._elapsed == self._limit, *self._sight)
                if action == BETWEEN_EPISODES and not (episodes := episodes - 1):
                    return
        except _LearnersFault as fault:
            raise fault.error from fault.error.__cause__
        except BellmarkError as error:
            raise EnvFault(str(error)).at_step(place()) from error.__cause__

    def state(self) -> State:
        return {"journal": self._journal.state(), "sight": list(self._sight), "own": own_state(self._env)}

    def load_state(self, state: State, elapsed: int) -> bool:
        """Says whether the environment is back where it was, `elapsed` steps into an episode."""
        journal, self._elapsed = self._journal, elapsed
        journal.load_state(state["journal"])
        if not journal.actions:
            return True
        try:
            self._sight = self._look(*call_reset(self._env, seed=journal.seed))
            if state["own"] is not None:
                load_own_state(self._env, state["own"], elapsed)
                self._sight = tuple(state["sight"])
            elif not (self._replays() and all(map(np.array_equal, self._sight, state["sight"], strict=True))):
                del journal.actions[:]
                return False
        except _LearnersFault as fault:
            raise fault.error from fault.error.__cause__
        except BellmarkError as error:
            raise EnvFault(str(error)).at_step("its return to where the run had stopped") from error.__cause__
        return True

    def close(self) -> None:
        close_env(self._env)

    def _replays(self) -> bool:
        total_reward, ended = 0.0, False
        for code in self._journal.codes:
            if ended:
                self._sight = self._look(*call_reset(self._env))
            if not self._actions.allows(self._sight[1], code):
                return False
            observation, reward, terminated, truncated, info = call_step(self._env, self._actions.decode(code))
            if not terminated:
                self._sight = self._look(observation, info)
            total_reward, ended = total_reward + read_reward(reward), terminated or truncated
        return total_reward == self._journal.total_reward

    def _look(self, observation: Any, info: dict[str, Any]) -> Sight:
        mask = find_mask(self._inner, observation, info) if self._masked else info.get(MASK_KEY)
        key: Any = None
        if self._is_discrete and type(observation) in PLAIN and (mask is None or type(mask) is np.ndarray):
            key = observation if mask is None else (observation, mask.tobytes(), mask.dtype, mask.shape)
            try:
                return self._sights[key]
            except KeyError:
                key = key if len(self._sights) < MOST_REMEMBERED else None
            except TypeError:
                key = None
        row = self._row
        self._codec.encode(observation, row)
        if not math.isfinite(sum(row.tolist())) and (fault := self._codec.find_non_finite(row[None])):
            raise BellmarkError(fault[1])
        legal = (
            self._all_legal if mask is None and not self._masked else checked_mask(mask, self._masked, self._actions)
        )
        try:
            sight = self._see(row if key is None else row.copy(), legal)
        except BellmarkError as error:
            raise _LearnersFault(error) from None
        if key is not None:
            self._sights[key] = sight
        return sight


class _LearnersFault(Exception):
    """Carries an error of the user's policy or features past the place that blames the environment."""

    def __init__(self, error: BellmarkError) -> None:
        self.error = error
