"""Reading and checking what an environment's `reset` and `step` return."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from bellmark.core.errors import BellmarkError, describe_exception
from bellmark.core.recipe import OLD_GYM_MEND
from bellmark.envs.actions import Actions
from bellmark.envs.codecs import MASK_KEY, ObservationCodec
from bellmark.envs.pool import EnvFault, Step

LARGEST_REWARD = float(np.finfo(np.float32).max)


def call_reset(env: Any, **arguments: Any) -> tuple[Any, dict[str, Any]]:
    try:
        result = env.reset(**arguments)
    except Exception as error:
        if isinstance(error, TypeError) and "unexpected keyword argument 'seed'" in str(error):
            raise BellmarkError(f"reset takes no seed, {OLD_GYM_MEND}") from error
        raise BellmarkError(f"reset raised {describe_exception(error)}") from error
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise BellmarkError(f"reset did not return (observation, info), {OLD_GYM_MEND}")
    return result


def call_step(env: Any, action: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
    try:
        result = env.step(action)
    except Exception as error:
        # A Gymnasium wrapper around an old environment trips over its four values before we see them.
        if not (isinstance(error, ValueError) and "(expected 5, got 4)" in str(error)):
            raise BellmarkError(f"step raised {describe_exception(error)}") from error
        result = (None,) * 4
    if type(result) is tuple and len(result) == 5 and type(result[4]) is dict:
        return result
    if isinstance(result, tuple | list) and len(result) == 4:
        raise BellmarkError(f"step returned four values, {OLD_GYM_MEND}")
    if not (isinstance(result, tuple | list) and len(result) == 5 and isinstance(result[4], dict)):
        raise BellmarkError("step must return (observation, reward, terminated, truncated, info), with info a dict")
    return tuple(result)


def read_reward(reward: Any) -> float:
    if type(reward) in (float, int) and -LARGEST_REWARD <= reward <= LARGEST_REWARD:
        return float(reward)
    try:
        number = float(reward.item() if isinstance(reward, np.ndarray) else reward)
    except TypeError, ValueError:
        raise BellmarkError(f"the reward is {reward!r:.80}, which is not one number") from None
    if not abs(number) <= LARGEST_REWARD:
        raise BellmarkError(f"the reward is {'NaN' if math.isnan(number) else number}")
    return number


def read_flag(flag: Any, name: str) -> bool:
    try:
        return bool(flag)
    except ValueError:
        raise BellmarkError(f"{name} is {flag!r:.80}, which is not one True or False") from None


def find_mask(env: Any, observation: Any, info: dict[str, Any]) -> Any:
    """The mask from the info, the observation or an `action_masks` method; None if there is none."""
    if MASK_KEY in info:
        return info[MASK_KEY]
    if isinstance(observation, dict) and MASK_KEY in observation:
        return observation[MASK_KEY]
    while env is not None and not hasattr(env, "action_masks"):
        env = getattr(env, "env", None)
    try:
        return None if env is None else env.action_masks()
    except Exception as error:
        raise BellmarkError(f"action_masks raised {describe_exception(error)}") from error


def checked_mask(mask: Any, expected: bool, actions: Actions) -> np.ndarray:
    if not expected:
        raise BellmarkError("an action mask appeared that reset did not give; give one at every reset and step")
    if mask is None:
        raise BellmarkError("the action mask is missing; give one at every reset and step")
    return actions.read_mask(mask)


class StepWriter:
    """Fills a `Step` with the checked outputs of a pool's environments, one at a time."""

    def __init__(self, observation_space: spaces.Space, actions: Actions, count: int, masked: bool) -> None:
        self.observations, self.actions = ObservationCodec(observation_space), actions
        self.step = Step.blank(count, self.observations.size, self.observations.dtype, self.actions.count)
        self.masked = masked

    def clear(self) -> None:
        self.step.acted[:] = self.step.started[:] = False

    def start(self, index: int, env: Any, observation: Any, info: dict[str, Any]) -> None:
        self.observations.encode(observation, self.step.observations[index])
        self._write_mask(self.step.masks, index, env, observation, info)
        self.step.started[index] = True

    def transition(self, index: int, env: Any, result: tuple[Any, ...]) -> bool:
        """Returns whether the episode ended."""
        observation, reward, terminated, truncated, info = result
        step = self.step
        self.observations.encode(observation, step.reached[index])
        step.acted[index] = True
        step.rewards[index] = read_reward(reward)
        step.terminated[index] = terminated = read_flag(terminated, "terminated")
        step.truncated[index] = truncated = read_flag(truncated, "truncated")
        if terminated:
            step.reached_masks[index] = True
        else:
            self._write_mask(step.reached_masks, index, env, observation, info)
        return terminated or truncated

    def finish(self) -> Step:
        step = self.step
        going_on = (step.acted & ~step.started)[:, None]
        np.copyto(step.observations, step.reached, where=going_on)
        if self.masked:
            np.copyto(step.masks, step.reached_masks, where=going_on)
        for rows in (step.reached, step.observations) if np.count_nonzero(step.started) else (step.reached,):
            if fault := self.observations.find_non_finite(rows):
                raise EnvFault(fault[1], fault[0])
        return step

    def _write_mask(self, masks: np.ndarray, index: int, env: Any, observation: Any, info: dict[str, Any]) -> None:
        if self.masked or MASK_KEY in info:
            masks[index] = checked_mask(find_mask(env, observation, info), self.masked, self.actions)
