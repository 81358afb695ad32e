"""An agent at play: in a window, or as a GIF or MP4."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from bellmark.core.errors import BellmarkError, users_code
from bellmark.core.files import replacing
from bellmark.core.recipe import close_env
from bellmark.core.seeding import draw_seed, generator
from bellmark.envs.outputs import call_reset, call_step, find_mask, read_reward
from bellmark.runs.agents import Agent, plays_a_game

DEFAULT_FPS = 30
LEAST_HEIGHT = 400
# GIF delays are in hundredths of a second, and browsers slow down any that is under two.
MOST_GIF_FPS = 50


class Performance:
    """Iterating plays the episodes and gives their pictures; `returns` and `frames` grow as it goes."""

    def __init__(self, agent: Agent, env: Any, episodes: int, seed: int, max_steps: int) -> None:
        """`env` must have been made with the render mode rgb_array."""
        self._agent, self.env, self._episodes, self._max_steps = agent, env, episodes, max_steps
        self._seeds = generator(seed, "watch")
        self.fps: float = getattr(env, "metadata", {}).get("render_fps") or DEFAULT_FPS
        self.returns: list[float] = []
        self.frames = self.cut_short = 0
        # The observation and the mask in the newest picture, and the action that the agent takes there, if any.
        self.decision: tuple[Any, Any, Any] | None = None

    def __iter__(self) -> Iterator[np.ndarray]:
        env = self.env
        for _ in range(self._episodes):
            observation, info = call_reset(env, seed=draw_seed(self._seeds))
            self.returns.append(0.0)
            for _ in range(self._max_steps):
                action = self._agent.act(observation, mask := find_mask(env, observation, info))
                self.decision = observation, mask, action
                yield self._picture()
                observation, reward, terminated, truncated, info = call_step(env, action)
                self.returns[-1] += read_reward(reward)
                if terminated or truncated:
                    break
            else:
                self.cut_short += 1
            self.decision = None
            yield self._picture()

    def _picture(self) -> np.ndarray:
        with users_code("To be watched, an environment needs a render method that returns an RGB array. Its render"):
            picture = np.asarray(self.env.render())
        if picture.ndim != 3 or picture.shape[2] not in (3, 4) or picture.dtype != np.uint8:
            raise BellmarkError(
                "To be watched, the environment's render must return uint8 of shape (height, width, 3)."
            )
        self.frames += 1
        zoom = -(-LEAST_HEIGHT // max(picture.shape[:2]))
        return picture[..., :3].repeat(zoom, 1).repeat(zoom, 0)


@contextmanager
def perform(
    agent: Agent, env: Any, arguments: dict[str, Any], episodes: int, seed: int, max_steps: int
) -> Iterator[Performance]:
    if plays_a_game(agent):
        raise BellmarkError("This agent plays a board game. Use bellmark play, or arena with --out for records.")
    made = agent.make_env(env, **(arguments | {"render_mode": "rgb_array"}))
    try:
        if isinstance(made, VectorEnv):
            raise BellmarkError("A vector environment cannot be watched. Name a single one with --env.")
        with agent.playing(seed):
            yield Performance(agent, made, episodes, seed, max_steps)
    finally:
        close_env(made)


def record(performance: Performance, out: Path) -> None:
    """ffmpeg takes the pictures as they come, so a long clip needs no more memory than a short one."""
    import imageio_ffmpeg

    if out.suffix.lower() == ".gif":
        palette = "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=none"
        filters = f"fps={min(performance.fps, MOST_GIF_FPS)},{palette}"
        # ffmpeg's skipping of unchanged pixels compares palette indices, which is wrong with a palette per frame.
        flags = ["-vf", filters, "-gifflags", "0"]
        options = {"codec": "gif", "pix_fmt_out": "pal8", "macro_block_size": 1, "output_params": flags}
    elif out.suffix.lower() == ".mp4":
        options = {"macro_block_size": 1, "output_params": ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-crf", "20"]}
    else:
        raise BellmarkError(f"{out} must end in .gif or .mp4.")
    pictures = iter(performance)
    first = next(pictures)
    with replacing(out) as partial:
        partial.touch()
        size = (first.shape[1], first.shape[0])
        frames = imageio_ffmpeg.write_frames(partial.resolve(), size, fps=performance.fps, quality=None, **options)
        with closing(frames):
            frames.send(None)
            frames.send(first)
            for picture in pictures:
                if picture.shape != first.shape:
                    raise BellmarkError(f"render changed its picture's shape from {first.shape} to {picture.shape}.")
                frames.send(picture)


def show(performance: Performance, title: str) -> None:
    """Plays in a window until the episodes end or it is closed."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    import pygame

    no_screen = "There is no screen to open a window on. Save a clip instead, with --out clip.gif or --out clip.mp4."
    try:
        pygame.display.init()
    except pygame.error as error:
        raise BellmarkError(no_screen) from error
    try:
        if pygame.display.get_driver() in ("offscreen", "dummy") and "SDL_VIDEODRIVER" not in os.environ:
            raise BellmarkError(no_screen)
        pygame.display.set_caption(title)
        window, clock = None, pygame.time.Clock()
        for picture in performance:
            window = window or pygame.display.set_mode((picture.shape[1], picture.shape[0]))
            pygame.surfarray.blit_array(window, picture.swapaxes(0, 1))
            pygame.display.flip()
            clock.tick(performance.fps)
            if any(event.type == pygame.QUIT for event in pygame.event.get()):
                break
    finally:
        pygame.display.quit()
