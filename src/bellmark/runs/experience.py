"""A learner's side of its environments: stepping them, counting steps and episodes, and taking them up again."""

import numpy as np

from bellmark.core.protocols import Notify, State
from bellmark.envs.pool import EnvFault, Pool, Step
from bellmark.envs.stacks import Stacks


class Experience:
    def __init__(self, pool: Pool, stack: int, notify: Notify) -> None:
        self._pool, self._stack, self._notify = pool, stack, notify
        self.count = pool.count
        self.steps = self.episodes = self._longest_ended = 0
        self.begun = False
        self._returns, self._lengths = np.zeros(pool.count), np.zeros(pool.count, np.int64)
        # Episodes, their returns and their lengths, summed since the last report.
        self._unreported = np.zeros(3)

    @property
    def longest_episode(self) -> int:
        return max(self._longest_ended, int(self._lengths.max()))

    def start(self, saved: list[State] | None = None) -> Step:
        try:
            step = self._pool.start(saved)
        except EnvFault as fault:
            raise fault.at_step(f"its reset before step {self.steps + 1:,}") from fault.__cause__
        self.stacks, self.masks, self.begun = Stacks(self._stack, step), step.masks, True
        return step

    def send(self, actions: np.ndarray, needed: np.ndarray | None = None) -> None:
        self._pool.send(actions, needed)

    def receive(self) -> Step:
        try:
            step = self._pool.receive()
        except EnvFault as fault:
            in_episode, in_run = self._lengths[fault.index] + 1, self.steps + fault.index + 1
            raise fault.at_step(f"step {in_episode:,} of an episode (step {in_run:,} of the run)") from fault.__cause__
        self.stacks.push(step)
        self.masks = step.masks
        self.steps += int(np.count_nonzero(step.acted))
        np.add(self._returns, step.rewards, out=self._returns, where=step.acted)
        self._lengths += step.acted
        for index in step.ended.nonzero()[0].tolist():
            self.episodes += 1
            self._longest_ended = max(self._longest_ended, int(self._lengths[index]))
            self._unreported += (1, self._returns[index], self._lengths[index])
            self._returns[index] = self._lengths[index] = 0
        return step

    def report(self) -> dict[str, float]:
        episodes, returns, lengths = self._unreported.tolist()
        self._unreported[:] = 0
        return {"return": returns / episodes, "length": lengths / episodes} if episodes else {}

    def state(self) -> State:
        return {
            "counts": [self.steps, self.episodes, self._longest_ended],
            "returns": self._returns,
            "lengths": self._lengths,
            "unreported": self._unreported,
            "under_way": {"pool": self._pool.state(), "frames": self.stacks.frames} if self.begun else None,
        }

    def load_state(self, state: State) -> Step | None:
        """Returns the step at which the environments stand; `started` marks those that could not be restored."""
        self.steps, self.episodes, self._longest_ended = state["counts"]
        self._returns, self._lengths, self._unreported = state["returns"], state["lengths"], state["unreported"]
        if state["under_way"] is None:
            return None
        step = self.start(state["under_way"]["pool"])
        restored = ~step.started
        self.stacks.frames[restored] = state["under_way"]["frames"][restored]
        self._returns[step.started] = self._lengths[step.started] = 0
        if step.started.any():
            self._notify(
                f"{step.started.sum()} of {self.count} environments could not be restored from their seed and "
                "actions, so they start a new episode. Weights, optimiser and replay are whole."
            )
        return step

    def close(self) -> None:
        self._pool.close()
