"""A trained policy network, with its critic."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from bellmark.core.agent_file import AgentRecord
from bellmark.core.user_code import UserCode
from bellmark.deep import execution
from bellmark.deep.loading import load_network
from bellmark.deep.one_row import Layer, one_row_form
from bellmark.deep.policy_networks import ActorCritic, ActorWithCritics
from bellmark.deep.policy_settings import SETTINGS, OnPolicy
from bellmark.envs.actions import Parts
from bellmark.runs.policy_agent import PolicyAgent

Array = np.ndarray
NO_NOISE = torch.zeros(())


class NetworkAgent(PolicyAgent):
    """Its values are in the environment's units, unless training clipped its rewards."""

    samples = False

    def __init__(self, record: AgentRecord, network: UserCode | None = None) -> None:
        super().__init__(record, joint=False)
        self.settings = SETTINGS[record.description["algorithm"]](**record.description["settings"])
        kind: Any = ActorCritic if isinstance(self.settings, OnPolicy) else ActorWithCritics
        self.network = load_network(record, network, lambda own: kind(self.interface, self.settings, own))

    @contextmanager
    def playing(self, seed: int) -> Iterator[None]:
        # Batches are small, and idle threads would spin on the cores that the environments need.
        with execution.threads(1), super().playing(seed):
            yield

    def _choose(self, frames: Array, masks: Array, sample: bool) -> Array:
        if sample or len(frames) > 1 or self._one_row is None:
            return self._choose_in_torch(frames, masks, sample)
        outputs = self._one_row(frames[0, -1])[None, : self.actions.width or self.actions.count]
        if not self.actions.width:
            return np.where(masks, outputs, -np.inf).argmax(axis=1)
        return np.tanh(outputs) if isinstance(self.network, ActorWithCritics) else outputs

    @functools.cached_property
    def _one_row(self) -> Layer | None:
        return None if isinstance(self.actions, Parts) else one_row_form(self.network.inputs, self.network.actor)

    @torch.inference_mode()
    def _choose_in_torch(self, frames: Array, masks: Array, sample: bool) -> Array:
        noise = NO_NOISE
        if sample:
            noise = torch.from_numpy(self.network.draw_noise(self._rng, len(frames)))
            noise *= getattr(self.settings, "noise_scale", 1.0)
        return self.actions.from_rows(self._policy(frames, masks).sample(noise).numpy())

    @torch.inference_mode()
    def _chances(self, frames: Array, masks: Array) -> Array:
        chances = self._policy(frames, masks).log_chances.double().softmax(2).numpy()
        return np.concatenate([chances[:, part, :count] for part, count in enumerate(self.network.counts)], axis=1)

    @torch.inference_mode()
    def _value(self, frames: Array) -> float:
        network = self.network
        return network.value_offset.item() + network.reward_unit.item() * network.value(torch.from_numpy(frames)).item()

    def _policy(self, frames: Array, masks: Array) -> Any:
        return self.network.policy(torch.from_numpy(frames), None if masks.all() else torch.from_numpy(masks))
