"""A pool over a Gymnasium vector environment that the user built, under any autoreset mode."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate

from bellmark.core.errors import BellmarkError
from bellmark.core.protocols import State
from bellmark.core.recipe import close_env
from bellmark.core.seeding import draw_seed, generator
from bellmark.envs.actions import Actions
from bellmark.envs.codecs import MASK_KEY
from bellmark.envs.outputs import StepWriter, call_reset, call_step, find_mask
from bellmark.envs.pool import EnvFault, Step


class VectorPool:
    """Its episodes have no seeds of their own, so it cannot be restored: a continued run starts new ones."""

    def __init__(self, env: VectorEnv, seed: int, masked: bool, actions: Actions) -> None:
        self.count = env.num_envs
        self._env = env
        # The metadata dictionary can be shared between instances, so the attribute comes first.
        mode = getattr(env.unwrapped, "autoreset_mode", env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._mode = AutoresetMode(mode)
        self._seeds = generator(seed, "environment")
        self._writer = StepWriter(env.single_observation_space, actions, self.count, masked)
        self._actions = np.zeros(self.count, np.int64)
        self._over = np.zeros(self.count, bool)

    def start(self, saved: list[State] | None = None) -> Step:
        if saved is not None:
            self._seeds.bit_generator.state = saved[0]["seeds"]
        self._writer.clear()
        self._over[:] = False
        try:
            self._write_starts(np.ones(self.count, bool), *call_reset(self._env, seed=draw_seed(self._seeds)))
        except BellmarkError as error:
            raise EnvFault(str(error)) from error.__cause__
        return self._writer.finish()

    def send(self, actions: np.ndarray, needed: np.ndarray | None = None) -> None:
        self._actions = np.array(self._writer.actions.decode_all(actions))

    def receive(self) -> Step:
        self._writer.clear()
        try:
            self._step()
        except BellmarkError as error:
            raise EnvFault(str(error)) from error.__cause__
        return self._writer.finish()

    def state(self) -> list[State]:
        return [{"seeds": self._seeds.bit_generator.state}] * self.count

    def close(self) -> None:
        close_env(self._env)

    def _step(self) -> None:
        batch, rewards, terminated, truncated, infos = call_step(self._env, self._actions)
        ended = np.logical_or(terminated, truncated) & ~self._over
        for index, observation in enumerate(iterate(self._env.observation_space, batch)):
            if self._over[index]:
                continue
            info = info_of(infos, index)
            if ended[index] and self._mode == AutoresetMode.SAME_STEP:
                observation, info = infos["final_obs"][index], info_of(infos.get("final_info", {}), index)
            self._writer.transition(
                index, None, (observation, rewards[index], terminated[index], truncated[index], info)
            )
        if self._mode == AutoresetMode.NEXT_STEP:
            # The step after an ending ignores its action and only resets: it is no transition.
            self._write_starts(self._over, batch, infos)
            self._over = ended
        elif ended.any():
            if self._mode == AutoresetMode.DISABLED:
                batch, infos = call_reset(self._env, options={"reset_mask": ended})
            self._write_starts(ended, batch, infos)

    def _write_starts(self, starting: np.ndarray, batch: Any, infos: dict[str, Any]) -> None:
        for index, observation in enumerate(iterate(self._env.observation_space, batch)):
            if starting[index]:
                self._writer.start(index, None, observation, info_of(infos, index))


def info_of(infos: dict[str, Any], index: int) -> dict[str, Any]:
    """The part of a vector environment's info that we read, for one of its environments."""
    present = MASK_KEY in infos and (f"_{MASK_KEY}" not in infos or infos[f"_{MASK_KEY}"][index])
    return {MASK_KEY: infos[MASK_KEY][index]} if present else {}


def refuse_mask_methods(env: VectorEnv, observation: Any, info: dict[str, Any]) -> None:
    """A vector environment resets before we could ask for the last state's mask, so a method cannot supply it."""
    first = next(iter(getattr(env.unwrapped, "envs", ())), None)
    has_method = hasattr(env, "action_masks") or (first is not None and first.has_wrapper_attr("action_masks"))
    if has_method and find_mask(None, observation, info) is None:
        raise BellmarkError("a vector environment must give masks in info['action_mask']; or give a single one")
