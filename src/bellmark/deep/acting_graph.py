"""An agent's `act` as one module, from raw observations to actions in the environment's units, for export."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from bellmark.deep.q_agent import QAgent
from bellmark.envs.actions import Choices, Parts, Ranges
from bellmark.envs.codecs import MASK_KEY, Field, categories_of


class ActingGraph(nn.Module):
    """It takes a batch of each of the observation's leaves, and then of masks if it `takes_mask`."""

    def __init__(self, agent: Any) -> None:
        super().__init__()
        self.network, self._interface, self._actions = agent.network, agent.interface, agent.actions
        self._has_values, codec = isinstance(agent, QAgent), agent.interface.observations
        self._predicts = agent.record().description["follows"] is not None
        self._fields: list[Field] = codec.fields
        self.takes_mask = agent.interface.masked and not codec.has_mask and not self._predicts
        self.inputs = [".".join(map(str, ("observation", *field.path))) for field in codec.fields]
        self.inputs += ["mask"] * self.takes_mask
        self.outputs = ["value" if self._predicts else "action"]

    def forward(self, *given: Tensor) -> Tensor:
        leaves = list(zip(self._fields, given, strict=False))
        if self._interface.pipeline is None:
            frames = torch.cat([_row(field, leaf) for field, leaf in leaves], 1)[:, None]
        else:
            frames = given[0].flatten(2).float()
        in_observation = [_flat(leaf) != 0 for field, leaf in leaves if field.path[:1] == (MASK_KEY,)]
        masks = given[-1] if self.takes_mask else torch.cat(in_observation, 1) if in_observation else None
        if not self._has_values:
            return self._decoded(self.network.policy(frames, masks).sample(frames.new_zeros(())))
        values = self.network(frames).mean(2)
        if self._predicts:
            return values[:, 0] * self.network.reward_unit
        if masks is not None:
            values = values.masked_fill(~self._joint(masks), -torch.inf)
        return self._decoded(values.argmax(1, keepdim=True))

    def _joint(self, masks: Tensor) -> Tensor:
        """From the parts' masks, end to end, to one for their combinations."""
        if isinstance(space := self._interface.action_space, spaces.Discrete):
            return masks
        counts = categories_of(space)[0]
        places = np.indices(counts).reshape(len(counts), -1).T + np.cumsum([0, *counts[:-1]])
        return masks[:, torch.from_numpy(places)].all(2)

    def _decoded(self, codes: Tensor) -> Tensor:
        """As `Actions.decode_all`, from (batch, width)."""
        actions, space = self._actions, self._interface.action_space
        dtype = torch.from_numpy(np.zeros(0, space.dtype)).dtype
        if isinstance(actions, Choices):
            return torch.from_numpy(np.array(actions.decode_all(np.arange(actions.count))))[codes[:, 0].long()]
        if isinstance(actions, Parts):
            return (codes.long() + torch.tensor(categories_of(space)[1])).to(dtype).reshape(-1, *space.shape)
        assert isinstance(actions, Ranges)
        # Many runtimes lack float64, so it is used only where the actions need it.
        exact = torch.float32 if dtype == torch.float32 else torch.float64
        centre, reach, low, high = (
            torch.tensor(part, dtype=exact) for part in (actions.centre, actions.reach, actions.low, actions.high)
        )
        amounts = centre + reach * codes.to(exact)
        amounts = torch.minimum(torch.maximum(amounts.round() if actions.is_whole else amounts, low), high)
        return amounts.to(dtype).reshape(-1, *space.shape)


def _flat(leaf: Tensor) -> Tensor:
    return leaf.reshape(leaf.shape[0], -1)


def _row(field: Field, leaf: Tensor) -> Tensor:
    """As `ObservationCodec.encode`."""
    if field.kind == "categories":
        return (_flat(leaf).long() - torch.tensor(field.starts)).float()
    return _flat(leaf.permute(0, *(axis + 1 for axis in field.axes)) if field.axes else leaf).float()
