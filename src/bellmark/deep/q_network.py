"""The network that maps observations to action values."""

import torch
from torch import Tensor, nn

from bellmark.deep.dqn_settings import DQN
from bellmark.deep.inputs import Inputs
from bellmark.deep.losses import dueling_estimates
from bellmark.deep.networks import NetworkFactory, make_body
from bellmark.runs.agents import Interface


class QNetwork(nn.Module):
    """From (batch, stack, size) to (batch, actions, quantiles), in units of `reward_unit`."""

    reward_unit: Tensor

    def __init__(
        self, interface: Interface, settings: DQN, factory: NetworkFactory | None, predicts: bool = False
    ) -> None:
        """A network that `predicts` gives v(s), as if there were one action."""
        super().__init__()
        self._dueling, self._quantiles = settings.dueling, settings.quantiles
        self._initial_value, count = settings.initial_value, 1 if predicts else interface.actions.count
        self.inputs = Inputs(interface.observations, interface.stack, settings.normalise, settings.frame_differences)
        sizes = (
            (settings.quantiles, count)
            if settings.action_input
            else ((count + settings.dueling) * settings.quantiles, 0)
        )
        self.body = make_body(self.inputs, settings, factory, *sizes)
        self.register_buffer("reward_unit", torch.ones(()))
        self.eval()

    def forward(self, frames: Tensor, bfloat16: bool = False) -> Tensor:
        outputs = self.body(self.inputs, frames, bfloat16).reshape(frames.shape[0], -1, self._quantiles)
        estimates = dueling_estimates(outputs) if self._dueling else outputs
        return estimates + self._initial_value / self.reward_unit if self._initial_value else estimates
