"""The loop of the learners that have a replay: act, store, and learn from batches while the environments step."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from bellmark.core.protocols import Leg, State
from bellmark.deep import execution
from bellmark.deep.learner import DeepLearner
from bellmark.deep.replay import Replay
from bellmark.envs.pool import Step

# With `hurry`, the share of the first budget that warm-up may take.
HURRIED_WARMUP = 0.1


class Transitions(NamedTuple):
    """A replay batch as tensors. The masks are None for an environment without any."""

    observations: Tensor
    masks: Tensor | None
    actions: Tensor
    returns: Tensor
    discounts: Tensor
    next_observations: Tensor
    next_masks: Tensor | None
    weights: Tensor


class ReplayLearner(DeepLearner):
    @abstractmethod
    def _act(self) -> np.ndarray: ...

    @abstractmethod
    def _remember(self, step: Step, actions: np.ndarray | None = None) -> None: ...

    @abstractmethod
    def _before_updates(self) -> None: ...

    @abstractmethod
    def _learn_once(self) -> None: ...

    def _make_replay(self, mask_size: int) -> None:
        settings, codec = self.settings, self._interface.observations
        self._updates_due: int = 0
        self._warm_at: int = settings.warmup_steps
        self._replay = Replay(
            *(settings.replay_size, settings.envs, codec.size, codec.dtype, mask_size),
            *(self._interface.stack, settings.n_step, self._actions.width),
        )
        self.rings = {"replay": self._replay.ring}
        self._batch = self._replay.blank_batch(settings.batch_size)
        parts = [execution.Shared(array, self._device) for array in self._batch]
        self._batch_parts = [part for part in parts if part.is_remote]
        tensors: list[Any] = [part.tensor if part.host.size else None for part in parts]
        self._transitions = Transitions(*tensors)

    def advance(self, leg: Leg) -> None:
        experience, self._progress = self._experience, leg.progress
        if self.settings.hurry and leg.progress >= HURRIED_WARMUP:
            self._warm_at = min(self._warm_at, self.steps)
        if not experience.begun:
            self._remember(experience.start())
        actions = self._act()
        experience.send(actions)
        self._learn()
        self._remember(experience.receive(), actions)

    def _learn(self) -> None:
        settings = self.settings
        if self.steps < self._warm_at or self._replay.is_empty:
            return
        rounds = (self.steps - self._warm_at) // settings.update_every + 1
        owed, self._updates_due = rounds * settings.updates - self._updates_due, rounds * settings.updates
        if owed:
            self._before_updates()
            with execution.flushing_denormals():
                for _ in range(owed):
                    self._learn_once()

    def _sample(self, importance: float = 0.0) -> None:
        """Fills `_transitions`."""
        self._replay.sample(self._batch, self._rng, self.settings.gamma, importance)
        for part in self._batch_parts:
            part.upload()

    def state(self) -> State:
        return super().state() | {"replay": self._replay.state(), "rounds": [self._updates_due, self._warm_at]}

    def load_state(self, state: State) -> None:
        self._updates_due, self._warm_at = state["rounds"]
        self._replay.load_state(state["replay"])
        super().load_state(state)

    def _start_anew(self, step: Step) -> None:
        self._remember(step)
