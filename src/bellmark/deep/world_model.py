"""A network that learns what an action leads to, and imagines transitions for DQN to learn from, as in Dyna.

It gives the mean reward and the chance of termination, and draws the next observation and mask.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from bellmark.core.errors import BellmarkError
from bellmark.deep.flat import FlatNetwork
from bellmark.deep.inputs import Inputs
from bellmark.deep.optimisers import Moments, adam
from bellmark.deep.sampler import Transitions

WIDTH, LEARNING_RATE = 128, 2e-3
# Before this many updates the model would only mislead.
UPDATES_BEFORE_USE = 200


class Outlook(NamedTuple):
    rewards: Tensor
    # Logits: of termination, of each action's being legal, and of each category.
    ends: Tensor
    legal: Tensor
    categories: tuple[Tensor, ...]
    # Of each number's change, in units of its typical change.
    means: Tensor
    log_variances: Tensor


class WorldModel:
    def __init__(self, inputs: Inputs, actions: int, gamma: float, reward_unit: Tensor) -> None:
        if inputs.images:
            raise BellmarkError("planning learns a model of numbers and categories, and cannot imagine images.")
        self._inputs, self._actions, self._gamma, self._reward_unit = inputs, actions, gamma, reward_unit
        columns = {
            kind: [c for f in inputs.others if f.kind == kind for c in range(f.columns.start, f.columns.stop)]
            for kind in ("numbers", "categories")
        }
        self._numbers, self._categories = columns["numbers"], columns["categories"]
        counts = [count for field in inputs.others for count in field.counts]
        self._widths = [1, 1, actions, len(self._numbers), len(self._numbers), *counts]
        layers = [nn.Linear(inputs.vector_size + actions, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU()]
        module = nn.Sequential(*layers, nn.Linear(WIDTH, sum(self._widths))).to(reward_unit.device)
        self._network = FlatNetwork(module, is_ours=True)
        self._weights = self._network.flatten()
        self._moments = Moments.for_weights(self._weights)
        self._typical_change = self._weights.new_ones(len(self._numbers))
        self.loss = self._weights.new_zeros(())

    @property
    def is_ready(self) -> bool:
        return self._moments.steps.item() >= UPDATES_BEFORE_USE

    def tensors(self) -> dict[str, Tensor]:
        own = {"weights": self._weights, "typical_change": self._typical_change, "loss": self.loss}
        return {f"model.{name}": tensor for name, tensor in (own | self._moments._asdict()).items()}

    def learn(self, batch: Transitions) -> None:
        """One step on a batch of real one-step transitions."""
        goes_on, reached = (batch.discounts > 0).float(), batch.next_observations[:, -1]
        changes = (reached - batch.observations[:, -1])[:, self._numbers] * goes_on[:, None]
        if (steps := self._moments.steps.item()) < UPDATES_BEFORE_USE / 4:
            self._typical_change.lerp_(changes.square().mean(0).sqrt().clamp(min=1e-12), 1 / (steps + 1))
        weights = self._weights.detach().requires_grad_()
        outlook = self._outlook(weights, batch)
        misses = (outlook.means - changes / self._typical_change).square()
        # What follows termination is never used, so it is not learned.
        following = (misses + (outlook.log_variances.exp() - misses.detach()).square()).sum(1)
        for logits, column in zip(outlook.categories, self._categories, strict=True):
            following = following + functional.cross_entropy(logits, reached[:, column].long(), reduction="none")
        if batch.next_masks is not None:
            legal = batch.next_masks.float()
            following = following + functional.binary_cross_entropy_with_logits(
                outlook.legal, legal, reduction="none"
            ).sum(1)
        ending = functional.binary_cross_entropy_with_logits(outlook.ends, 1 - goes_on, reduction="none")
        loss = (
            batch.weights
            * ((outlook.rewards - batch.returns / self._reward_unit).square() + ending + goes_on * following)
        ).mean()
        (gradient,) = torch.autograd.grad(loss, weights)
        adam(self._weights, gradient, self._moments, loss.new_tensor(LEARNING_RATE), 1e-8)
        self.loss.lerp_(loss.detach(), 0.02 if steps else 1.0)

    @torch.no_grad()
    def imagine(self, batch: Transitions) -> None:
        """Keeps the batch's observations, and replaces the rest by what random legal actions would bring."""
        draws = torch.rand(len(batch.actions), self._actions, device=batch.actions.device)
        batch.actions.copy_((draws if batch.masks is None else draws + batch.masks).argmax(1))
        outlook, reached = self._outlook(self._weights, batch), batch.observations[:, -1].clone()
        changes = outlook.means + torch.randn_like(outlook.means) * (outlook.log_variances / 2).exp()
        reached[:, self._numbers] += changes * self._typical_change
        for logits, column in zip(outlook.categories, self._categories, strict=True):
            reached[:, column] = torch.multinomial(logits.softmax(1), 1)[:, 0].float()
        batch.next_observations[:, -1] = reached
        batch.returns.copy_(outlook.rewards * self._reward_unit)
        batch.discounts.copy_(self._gamma * (-outlook.ends).sigmoid())
        if batch.next_masks is not None:
            batch.next_masks.copy_((outlook.legal > 0) | (outlook.legal == outlook.legal.amax(1, keepdim=True)))

    def _outlook(self, weights: Tensor, batch: Transitions) -> Outlook:
        taken = functional.one_hot(batch.actions, self._actions).float()
        outputs = self._network(weights, {}, torch.cat([*self._inputs.vector(batch.observations), taken], 1))
        rewards, ends, legal, means, log_variances, *categories = outputs.split(self._widths, 1)
        return Outlook(rewards[:, 0], ends[:, 0], legal, tuple(categories), means, (log_variances - 3).clamp(max=5))
