"""A pool of ordinary Gymnasium environments, stepped in turn in this process."""

import itertools
from array import array
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from bellmark.core.errors import BellmarkError, users_code
from bellmark.core.protocols import State
from bellmark.core.recipe import close_env
from bellmark.core.seeding import draw_seed, generator
from bellmark.envs.actions import Actions
from bellmark.envs.outputs import StepWriter, call_reset, call_step
from bellmark.envs.pool import EnvFault, Step
from bellmark.envs.wrappers import set_elapsed, without_standard_wrappers


class Journal:
    """One environment's present episode, as a seed and the actions since: enough to play it again."""

    def __init__(self, seed: int, index: int, width: int = 0) -> None:
        """`actions` holds indices; or with a `width`, rows end to end."""
        self._seeds, self._width = generator(seed, "environment", index), width
        self.seed = 0
        self.actions: array[Any] = array("f" if width else "I")
        self.add: Callable[[Any], None] = self.actions.extend if width else self.actions.append
        self.total_reward = 0.0

    def __len__(self) -> int:
        return len(self.actions) // (self._width or 1)

    @property
    def codes(self) -> np.ndarray:
        return np.array(self.actions).reshape((-1, self._width) if self._width else -1)

    def begin(self) -> int:
        self.seed, self.total_reward = draw_seed(self._seeds), 0.0
        del self.actions[:]
        return self.seed

    def state(self) -> State:
        return {
            "seeds": self._seeds.bit_generator.state,
            "seed": self.seed,
            "actions": np.array(self.actions),
            "total_reward": self.total_reward,
        }

    def load_state(self, state: State) -> None:
        self._seeds.bit_generator.state = state["seeds"]
        self.seed, self.total_reward = state["seed"], state["total_reward"]
        self.actions[:] = array(self.actions.typecode, state["actions"].tolist())


class LocalPool:
    """Every episode gets a seed of its own, from a stream that depends only on the run's seed and on `indices`."""

    def __init__(
        self, make: Callable[[], Any], indices: Sequence[int], seed: int, masked: bool, actions: Actions
    ) -> None:
        self.count, self._actions = len(indices), actions
        self.envs = [make() for _ in indices]
        self._journals = [Journal(seed, index, actions.width) for index in indices]
        self._writer = StepWriter(self.envs[0].observation_space, actions, self.count, masked)
        self._pending: list[tuple[int, Any, Any]] = []

    def start(self, saved: list[State] | None = None) -> Step:
        self._writer.clear()
        for index in range(self.count):
            try:
                if saved is None or not self._restore(index, saved[index]):
                    self._begin_episode(index)
            except BellmarkError as error:
                raise EnvFault(str(error), index) from error.__cause__
        return self._writer.finish()

    def send(self, actions: np.ndarray, needed: np.ndarray | None = None) -> None:
        each = zip(range(self.count), actions.tolist(), self._actions.decode_all(actions), strict=True)
        self._pending = list(each if needed is None else itertools.compress(each, needed.tolist()))

    def receive(self) -> Step:
        self._writer.clear()
        for index, code, action in self._pending:
            journal = self._journals[index]
            try:
                if self._step(index, action):
                    self._begin_episode(index)
                else:
                    journal.add(code)
                    journal.total_reward += self._writer.step.rewards.item(index)
            except BellmarkError as error:
                raise EnvFault(str(error), index) from error.__cause__
        return self._writer.finish()

    def state(self) -> list[State]:
        step = self._writer.step
        return [
            {"journal": journal.state(), "observation": row.copy(), "mask": mask.copy(), "own": own_state(env)}
            for env, journal, row, mask in zip(self.envs, self._journals, step.observations, step.masks, strict=True)
        ]

    def close(self) -> None:
        for env in self.envs:
            close_env(env)

    def _step(self, index: int, action: Any) -> bool:
        env = self.envs[index]
        return self._writer.transition(index, env, call_step(env, action))

    def _begin_episode(self, index: int) -> None:
        env = self.envs[index]
        self._writer.start(index, env, *call_reset(env, seed=self._journals[index].begin()))

    def _restore(self, index: int, saved: State) -> bool:
        env, journal, step = self.envs[index], self._journals[index], self._writer.step
        journal.load_state(saved["journal"])
        self._writer.start(index, env, *call_reset(env, seed=journal.seed))
        if saved["own"] is not None:
            load_own_state(env, saved["own"], len(journal))
        elif not self._replays(index, saved):
            return False
        step.observations[index], step.masks[index] = saved["observation"], saved["mask"]
        step.acted[index] = step.started[index] = False
        return True

    def _replays(self, index: int, saved: State) -> bool:
        """Plays the journal again, and says whether it led to where the run had been."""
        journal, step = self._journals[index], self._writer.step
        row, mask, total_reward = step.observations[index], step.masks[index], 0.0
        for code in journal.codes:
            ended = not self._actions.allows(mask, code) or self._step(index, self._actions.decode(code))
            step.acted[index] = False
            if ended:
                return False
            row, mask = step.reached[index], step.reached_masks[index]
            total_reward += step.rewards.item(index)
        same_place = np.array_equal(row, saved["observation"]) and np.array_equal(mask, saved["mask"])
        return same_place and total_reward == journal.total_reward


def saves_own_state(env: Any) -> bool:
    inner = without_standard_wrappers(env)
    return hasattr(inner, "state_dict") and hasattr(inner, "load_state_dict")


def own_state(env: Any) -> State | None:
    if not saves_own_state(env):
        return None
    with users_code("The environment's state_dict"):
        state = dict(without_standard_wrappers(env).state_dict())
    return {"state": state, "random": env.np_random.bit_generator.state if isinstance(env, gym.Env) else None}


def load_own_state(env: Any, own: State, elapsed: int) -> None:
    with users_code("load_state_dict"):
        without_standard_wrappers(env).load_state_dict(own["state"])
    if own["random"] is not None:
        env.np_random.bit_generator.state = own["random"]
    set_elapsed(env, elapsed)
