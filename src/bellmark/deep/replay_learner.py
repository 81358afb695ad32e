"""The loop of the learners that have a replay: act, store, and learn from batches while the environments step."""

from abc import abstractmethod

import numpy as np

from bellmark.core.protocols import Leg, State
from bellmark.deep import execution
from bellmark.deep.learner import DeepLearner
from bellmark.deep.replay import Replay
from bellmark.deep.sampler import Sampler
from bellmark.envs.pool import Step

# With `hurry`, the share of the first budget that warm-up may take.
HURRIED_WARMUP = 0.1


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
        self._sampler = Sampler(self._replay, settings.batch_size, self._device)
        self._transitions = self._sampler.transitions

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
        self._sampler.draw(self._rng, self.settings.gamma, importance)

    def state(self) -> State:
        return super().state() | {"replay": self._replay.state(), "rounds": [self._updates_due, self._warm_at]}

    def load_state(self, state: State) -> None:
        self._updates_due, self._warm_at = state["rounds"]
        self._replay.load_state(state["replay"])
        super().load_state(state)

    def _start_anew(self, step: Step) -> None:
        self._remember(step)
