"""Atari games on ale-py's native vector environment: as a pool for learners, and singly for users."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from ale_py import ALEInterface, LoggerMode
from ale_py.vector_env import AtariVectorEnv
from gymnasium.vector import AutoresetMode

from bellmark.core.protocols import State
from bellmark.core.seeding import draw_seed
from bellmark.envs.atari_settings import FRAMES_IN_HALF_AN_HOUR, NO_OPS, Pipeline
from bellmark.envs.local_pool import Journal
from bellmark.envs.pool import Step

SCREEN = (210, 160)
# Seeding reloads the ROM, which costs as much as 300 steps. So one seed serves several games, and restoring a pool
# replays about this many steps in each emulator.
STEPS_PER_SEED = 5_000

ALEInterface.setLoggerMode(LoggerMode.Error)


@dataclass(frozen=True)
class Game:
    rom: str
    sticky: float
    full_action_space: bool = False
    frames: int = FRAMES_IN_HALF_AN_HOUR

    def emulators(self, count: int, pipeline: Pipeline, **options: Any) -> AtariVectorEnv:
        shrunk: dict[str, Any] = {"img_height": _shrunk_height(pipeline), "img_width": pipeline.size}
        return AtariVectorEnv(
            self.rom,
            count,
            repeat_action_probability=self.sticky,
            full_action_space=self.full_action_space,
            max_num_frames_per_episode=self.frames,
            frameskip=pipeline.skip,
            maxpool=pipeline.max_pool,
            noop_max=NO_OPS + 1,  # ale-py draws from below its limit.
            use_fire_reset=False,
            reward_clipping=False,
            # ale-py's options for lost lives restart the game or omit the last frame; we read the lives instead.
            episodic_life=False,
            life_loss_info=False,
            **(shrunk | options),
        )


def observation_space(pipeline: Pipeline) -> gym.spaces.Box:
    return gym.spaces.Box(0, 255, (pipeline.stack, pipeline.size, pipeline.size), np.uint8)


class AtariPool:
    """Rows are single frames. Whoever needs a stack builds it, so that each frame is stored once."""

    def __init__(self, game: Game, pipeline: Pipeline, count: int, seed: int, threads: int) -> None:
        self.count = count
        self._pipeline = pipeline
        self._emulators = game.emulators(
            count, pipeline, stack_num=1, num_threads=threads, autoreset_mode=AutoresetMode.SAME_STEP
        )
        self._journals = [Journal(seed, index) for index in range(count)]
        self._step = Step.blank(count, pipeline.size**2, np.dtype(np.uint8), _action_count(self._emulators))
        self._lives = np.zeros(count, np.int32)
        self._in_flight = False

    def start(self, saved: list[State] | None = None) -> Step:
        step = self._step
        step.acted[:], step.started[:] = False, True
        if saved is not None:
            self._replay(saved)
            step.started[:] = (step.observations != [state["observation"] for state in saved]).any(axis=1)
        self._seed_afresh(step.started)
        return step

    def send(self, actions: np.ndarray, needed: np.ndarray | None = None) -> None:
        self._emulators.send(actions)
        self._in_flight = True
        for journal, action in zip(self._journals, actions.tolist(), strict=True):
            journal.actions.append(action)

    def receive(self) -> Step:
        step = self._step
        self._in_flight = False
        frames, step.rewards[:], step.terminated[:], step.truncated[:], info = self._emulators.recv()
        step.acted[:] = True
        step.started[:] = ended = step.ended
        step.life_lost[:] = (info["lives"] < self._lives) & ~ended  # At an ending, the lives are the new game's.
        self._see(frames, info)
        step.reached[:] = step.observations
        if ended.any():
            step.reached[ended] = self._rows(info["final_obs"][ended])
            self._seed_afresh(ended & [len(journal.actions) >= STEPS_PER_SEED for journal in self._journals])
        return step

    def state(self) -> list[State]:
        rows = self._step.observations.copy()
        return [{"journal": journal.state(), "observation": rows[i]} for i, journal in enumerate(self._journals)]

    def close(self) -> None:
        if self._in_flight:
            self._emulators.recv()
            self._in_flight = False
        self._emulators.close()

    def _see(self, frames: np.ndarray, info: dict[str, Any]) -> None:
        self._step.observations[:], self._lives[:] = self._rows(frames), info["lives"]

    def _rows(self, frames: np.ndarray) -> np.ndarray:
        return _cropped(frames, self._pipeline).reshape(len(frames), -1)

    def _seed_afresh(self, chosen: np.ndarray) -> None:
        for index in np.flatnonzero(chosen):
            self._journals[index].begin()
        self._reset(chosen)

    def _reset(self, chosen: np.ndarray) -> None:
        if chosen.any():
            seeds = np.array([journal.seed for journal in self._journals])[chosen]
            self._see(*self._emulators.reset(seed=seeds, options=None if chosen.all() else {"reset_mask": chosen}))

    def _replay(self, saved: list[State]) -> None:
        """Emulators only step together, so each one's journal begins just in time for all to end at once."""
        for journal, state in zip(self._journals, saved, strict=True):
            journal.load_state(state["journal"])
        lengths = np.array([len(journal.actions) for journal in self._journals])
        self._reset(np.ones(self.count, bool))
        for remaining in range(lengths.max(), 0, -1):
            actions = [j.actions[-remaining] if remaining <= len(j.actions) else 0 for j in self._journals]
            frames, *_, info = self._emulators.step(np.array(actions))
            self._see(frames, info)
            self._reset(lengths == remaining - 1)


class AtariGame(gym.Env[np.ndarray, Any]):
    """One game as an agent sees it, with raw rewards and whole games for episodes."""

    def __init__(self, game: Game, pipeline: Pipeline, render_mode: str | None = None) -> None:
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 60 / pipeline.skip}
        self.render_mode = render_mode
        self._pipeline = pipeline
        self._emulator = game.emulators(1, pipeline, stack_num=pipeline.stack)
        self.observation_space = observation_space(pipeline)
        self.action_space = gym.spaces.Discrete(_action_count(self._emulator))
        # The native environment cannot render, so a twin plays the same game in colour.
        colour = {"img_height": SCREEN[0], "img_width": SCREEN[1], "grayscale": False, "stack_num": 1}
        self._twin = game.emulators(1, pipeline, **colour) if render_mode else None
        self._picture: np.ndarray | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        game_seed = draw_seed(self.np_random)
        if self._twin is not None:
            self._picture = self._twin.reset(seed=game_seed)[0][0, 0]
        frames, info = self._emulator.reset(seed=game_seed)
        return _cropped(frames[0], self._pipeline), {"lives": int(info["lives"][0])}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        actions = np.array([action], np.int64)
        if self._twin is not None:
            self._picture = self._twin.step(actions)[0][0, 0]
        frames, rewards, terminated, truncated, info = self._emulator.step(actions)
        observation = _cropped(frames[0], self._pipeline)
        return observation, float(rewards[0]), bool(terminated[0]), bool(truncated[0]), {"lives": int(info["lives"][0])}

    def get_action_meanings(self) -> list[str]:
        return [action.name for action in self._emulator.ale.get_action_set()]

    def render(self) -> Any:
        return self._picture


def _action_count(emulators: AtariVectorEnv) -> int:
    assert isinstance(emulators.single_action_space, gym.spaces.Discrete)
    return int(emulators.single_action_space.n)


def _shrunk_height(pipeline: Pipeline) -> int:
    return pipeline.size * SCREEN[0] // SCREEN[1] if pipeline.crop else pipeline.size


def _cropped(frames: np.ndarray, pipeline: Pipeline) -> np.ndarray:
    # Most of the spare rows come off the top, where games keep the score: 18 of the 26, at size 84.
    top = (_shrunk_height(pipeline) - pipeline.size) * 18 // 26
    return frames[..., top : top + pipeline.size, :]
