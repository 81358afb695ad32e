"""An actor and its critics, as one module. A critic's output q stands for `value_offset + reward_unit * q`."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bellmark.deep.distributions import Categorical, Deterministic, Gaussian, Squashed
from bellmark.deep.inputs import Inputs
from bellmark.deep.networks import Body, NetworkFactory, make_body
from bellmark.deep.policy_settings import SAC, OffPolicy, OnPolicy
from bellmark.envs.actions import Parts, Ranges, actions_of
from bellmark.runs.agents import Interface

# A head this small begins every policy as the same one in all states, and every critic near 0.
HEAD_SIZE = 0.02


class Gains(nn.Module):
    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(outputs)), nn.Parameter(torch.zeros(outputs))


class WithHead(nn.Module):
    """A user's network, and a last layer of ours whose scale can follow the rewards'."""

    def __init__(self, body: nn.Module, outputs: int) -> None:
        super().__init__()
        self.body, self.head = body, Gains(outputs)

    def forward(self, *arguments: Any) -> Tensor:
        return torch.addcmul(self.head.bias, self.head.weight, self.body(*arguments))


class PolicyNetwork(nn.Module):
    critics: nn.ModuleList
    reward_unit: Tensor
    value_offset: Tensor

    def __init__(self, interface: Interface, settings: OnPolicy | OffPolicy) -> None:
        super().__init__()
        differences = getattr(settings, "frame_differences", False)
        self.inputs = Inputs(interface.observations, interface.stack, settings.normalise, differences)
        self.actions = actions_of(interface.action_space)
        self.register_buffer("reward_unit", torch.ones(()))
        self.register_buffer("value_offset", torch.zeros(()))

    def forward(self, method: str, *arguments: Any) -> Any:
        """Calls one of its methods, since only `forward` can be run with other weights."""
        return getattr(self, method)(*arguments)

    @property
    def value_heads(self) -> list[str]:
        """The layers whose last outputs are values."""
        return [f"critics.{index}.head" for index in range(len(self.critics))] or ["actor.head"]

    def draw_noise(self, rng: np.random.Generator, batch: int) -> np.ndarray:
        return rng.standard_normal((batch, self.actions.width), np.float32)

    def _body(self, settings: OnPolicy | OffPolicy, factory: NetworkFactory | None, *sizes: int) -> nn.Module:
        body = make_body(self.inputs, settings, factory, *sizes)
        if not isinstance(body, Body):
            return WithHead(body, sizes[0])
        nn.init.uniform_(body.head.weight, *(sign * HEAD_SIZE / body.head.in_features**0.5 for sign in (-1, 1)))
        nn.init.zeros_(body.head.bias)
        return body


class ActorCritic(PolicyNetwork):
    """A softmax or a Gaussian policy, and v(s)."""

    def __init__(self, interface: Interface, settings: OnPolicy, factory: NetworkFactory | None) -> None:
        super().__init__(interface, settings)
        actions = self.actions
        # The choices in each part of a finite action.
        self.counts = (
            () if isinstance(actions, Ranges) else actions.counts if isinstance(actions, Parts) else (actions.count,)
        )
        self.actor = self._body(settings, factory, (sum(self.counts) or actions.width) + settings.shared_body)
        self.critics = nn.ModuleList([] if settings.shared_body else [self._body(settings, factory, 1)])
        if not self.counts:
            self.log_deviation = nn.Parameter(torch.full((actions.width,), math.log(settings.deviation)))
        self.eval()

    def policy(self, frames: Tensor, masks: Tensor | None, bfloat16: bool = False) -> Categorical | Gaussian:
        return self._policy_from(self.actor(self.inputs, frames, bfloat16), masks)

    def policy_and_value(self, frames: Tensor, masks: Tensor | None, bfloat16: bool = False) -> tuple[Any, Tensor]:
        outputs = self.actor(self.inputs, frames, bfloat16)
        values = self.critics[0](self.inputs, frames, bfloat16) if self.critics else outputs
        return self._policy_from(outputs, masks), values[:, -1]

    def value(self, frames: Tensor) -> Tensor:
        return self.policy_and_value(frames, None)[1]

    def draw_noise(self, rng: np.random.Generator, batch: int) -> np.ndarray:
        if not self.counts:
            return super().draw_noise(rng, batch)
        return rng.gumbel(size=(batch, len(self.counts), max(self.counts))).astype(np.float32)

    def _policy_from(self, outputs: Tensor, masks: Tensor | None) -> Categorical | Gaussian:
        outputs = outputs if self.critics else outputs[:, :-1]
        return Categorical(outputs, masks, self.counts) if self.counts else Gaussian(outputs, self.log_deviation)


class ActorWithCritics(PolicyNetwork):
    """A policy squashed into the bounds, and one or two estimates of q(s, a)."""

    def __init__(self, interface: Interface, settings: OffPolicy, factory: NetworkFactory | None) -> None:
        super().__init__(interface, settings)
        width, self._is_soft = self.actions.width, isinstance(settings, SAC)
        self.actor = self._body(settings, factory, width * (1 + self._is_soft))
        self.critics = nn.ModuleList(self._body(settings, factory, 1, width) for _ in range(settings.critics))
        if isinstance(settings, SAC):  # By its name, it trains with the actor.
            self.actor_log_temperature = nn.Parameter(torch.tensor([math.log(settings.temperature)]))
        self.eval()

    def policy(self, frames: Tensor, masks: None = None, bfloat16: bool = False) -> Squashed | Deterministic:
        return (Squashed if self._is_soft else Deterministic)(self.actor(self.inputs, frames, bfloat16))

    def action_values(self, frames: Tensor, actions: Tensor, count: int = 2, bfloat16: bool = False) -> Tensor:
        """(critics, batch), from the first `count` of them."""
        critics = list(self.critics)[:count]
        return torch.stack([critic(self.inputs, frames, bfloat16, actions)[:, 0] for critic in critics])

    def value(self, frames: Tensor) -> Tensor:
        return self.action_values(frames, self.policy(frames).sample(torch.zeros(()))).mean(0)
