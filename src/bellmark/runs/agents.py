"""What every agent for an environment offers, and the record of the environment that it was trained on."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError
from bellmark.envs import atari
from bellmark.envs.actions import Actions, Choices
from bellmark.envs.atari_settings import Pipeline
from bellmark.envs.codecs import ObservationCodec
from bellmark.envs.identity import recall_arguments
from bellmark.envs.source import EnvSource, open_source, recipe_for
from bellmark.envs.spaces import space_from_json, space_to_json


@dataclass(frozen=True)
class Interface:
    """What an agent observes and does, and where it learned that."""

    name: str
    # The Gymnasium id, if it was named by one.
    id: str | None
    arguments: dict[str, Any]
    observation_space: gym.Space
    action_space: gym.Space
    masked: bool
    pipeline: Pipeline | None

    @classmethod
    def of(cls, source: EnvSource, pipeline: Pipeline | None) -> Interface:
        space = source.observation_space if pipeline is None else atari.observation_space(pipeline)
        name, env_id, arguments = (source.identity[key] for key in ("name", "id", "arguments"))
        return cls(name, env_id, arguments, space, source.action_space, source.masked, pipeline)

    def to_json(self) -> dict[str, Any]:
        return {
            **{key: getattr(self, key) for key in ("name", "id", "arguments", "masked")},
            "observation_space": space_to_json(self.observation_space),
            "action_space": space_to_json(self.action_space),
            "pipeline": self.pipeline and asdict(self.pipeline),
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Interface:
        observed, done = (space_from_json(data[key]) for key in ("observation_space", "action_space"))
        pipeline = data["pipeline"] and Pipeline(**data["pipeline"])
        if pipeline and atari.observation_space(pipeline) != observed:
            raise ValueError("its frame pipeline does not give its observations")
        return cls(data["name"], data["id"], data["arguments"], observed, done, data["masked"], pipeline)

    @property
    def stack(self) -> int:
        return 1 if self.pipeline is None else self.pipeline.stack

    @cached_property
    def observations(self) -> ObservationCodec:
        """The codec of one row. For Atari that is one frame of the stack."""
        if self.pipeline is None:
            return ObservationCodec(self.observation_space)
        return ObservationCodec(gym.spaces.Box(0, 255, (self.pipeline.size,) * 2, np.uint8))

    @cached_property
    def actions(self) -> Choices:
        return Choices(self.action_space)

    def frames(self, observation: Any) -> np.ndarray:
        """A user's observation as a batch of one: (1, stack, size)."""
        codec = self.observations
        frames = np.empty((1, self.stack, codec.size), codec.dtype)
        try:
            if self.pipeline is not None and np.shape(observation) != self.observation_space.shape:
                raise BellmarkError(f"it must have shape {self.observation_space.shape}, as agent.make_env() gives")
            for row, part in zip(frames[0], [observation] if self.pipeline is None else observation, strict=True):
                codec.encode(part, row)
            if fault := codec.find_non_finite(frames[0]):
                raise BellmarkError(fault[1])
        except BellmarkError as error:
            raise BellmarkError(f"The agent cannot use this observation: {error}.") from None
        return frames

    def open(self, env: Any = None, arguments: Mapping[str, Any] | None = None) -> EnvSource:
        """`env`, or else the agent's own environment; refused unless the agent can act in it."""
        if env is None:
            # An agent file is data, so its id is only looked up: `gymnasium.make("module:Env")` would import.
            if self.id not in gym.registry or ":" in str(self.id):
                with_package = f", after the package that registers it: package:{self.id}" if self.id else ""
                raise BellmarkError(
                    f"This agent was trained on {self.name}, which an agent file cannot make by itself. "
                    f"Name it again with --env (env= in Python){with_package}."
                )
            env = self.id
        recipe = recipe_for(env, arguments)
        if recipe.name == self.name and not recipe.is_instance:
            recipe = replace(recipe, arguments=recall_arguments(self.arguments, recipe.arguments))
        source = open_source(recipe)
        self.check_fits(source)
        return source

    def check_fits(self, source: EnvSource) -> None:
        if self.pipeline is not None and source.game is None:
            raise BellmarkError(
                f"This agent plays Atari, and {source.recipe.name} is not a plain Atari game. Give its id."
            )
        self.check_like(Interface.of(source, self.pipeline))

    def check_like(self, theirs: Interface) -> None:
        for name in ("observation_space", "action_space"):
            if _shape_of(space_to_json(getattr(self, name))) != _shape_of(space_to_json(getattr(theirs, name))):
                raise BellmarkError(
                    f"The agent's {name} is {getattr(self, name)}, but {theirs.name} has {getattr(theirs, name)}."
                )
        if isinstance(self.action_space, gym.spaces.Box) and self.action_space != theirs.action_space:
            raise BellmarkError(f"The agent acts in {self.action_space}, but {theirs.name} has {theirs.action_space}.")
        if self.masked and not theirs.masked:
            raise BellmarkError(f"This agent was trained with action masks, and {theirs.name} gives none.")

    def make_env(self, env: Any = None, render_mode: str | None = None, **arguments: Any) -> Any:
        source = self.open(env, arguments)
        if self.pipeline is not None and source.game is not None:
            game = atari.AtariGame(source.game, self.pipeline, render_mode and "rgb_array")
            return gym.wrappers.HumanRendering(game) if render_mode == "human" else game
        return source.recipe.make(render_mode)


def plays_a_game(agent: Any) -> bool:
    """As opposed to acting in an environment. Its class lies in a layer above, so it is known by an attribute."""
    return hasattr(agent, "trained_on")


def _shape_of(space: Any) -> Any:
    """A space's JSON without its bounds, which do not bear on whether an agent can use it."""
    if isinstance(space, list):
        return [_shape_of(part) for part in space]
    if isinstance(space, dict):
        is_bytes = {"dtype": space["dtype"] == "uint8"} if "dtype" in space else {}
        return {key: _shape_of(value) for key, value in space.items() if key not in ("low", "high")} | is_bytes
    return space


class Agent(Protocol):
    """A trained agent for an environment."""

    interface: Interface
    # What the codes of `choose` stand for.
    actions: Actions

    @property
    def gamma(self) -> float: ...

    def act(self, observation: Any, mask: Any = None, deterministic: bool | None = None) -> Any:
        """A legal action, in the environment's own terms."""

    def action_values(self, observation: Any, mask: Any = None) -> np.ndarray: ...

    def action_probabilities(self, observation: Any, mask: Any = None) -> np.ndarray: ...

    def value(self, observation: Any, mask: Any = None) -> float: ...

    def choose(self, frames: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Actions' codes for a batch of encoded observations, (batch, stack, size)."""

    def playing(self, seed: int) -> AbstractContextManager[object]:
        """Sets the process up for many calls of `choose`, and fixes what an agent that samples will draw."""

    def make_env(self, env: Any = None, render_mode: str | None = None, **arguments: Any) -> Any:
        """The environment as this agent sees it: unchanged, except for Atari's frame pipeline."""

    def record(self) -> AgentRecord: ...

    def save(self, path: str | os.PathLike[str]) -> None: ...
