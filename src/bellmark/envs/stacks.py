"""The last few frames of each environment in a pool."""

import numpy as np

from bellmark.envs.pool import Step


class Stacks:
    """`frames` is (environments, depth, size), oldest first, with zeros for the time before an episode's start."""

    def __init__(self, depth: int, first: Step) -> None:
        count, size = first.observations.shape
        self.frames = np.zeros((count, depth, size), first.observations.dtype)
        self.frames[:, -1] = first.observations

    def push(self, step: Step) -> None:
        if self.frames.shape[1] > 1:
            self.frames[:, :-1] = self.frames[:, 1:]
            self.frames[step.started] = 0
        self.frames[:, -1] = step.observations
