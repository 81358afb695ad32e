"""Running a method until its values are provably close enough, or provably as close as 64 bits allow."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from bellmark.core import machine
from bellmark.mdp import bounds
from bellmark.mdp.dynamics import Array
from bellmark.mdp.problem import Backup, Problem

# Rounding can keep values circling a little above one backup's own noise. They are left after this many idle sweeps.
PATIENCE = 100


@dataclass(frozen=True)
class Stopping:
    tolerance: float
    max_sweeps: int | None = None
    record: bool = False

    @property
    def watched(self) -> bool:
        """Whether the sweeps themselves are wanted, so that no shortcut may stand in for them."""
        return self.record or self.max_sweeps is not None


@dataclass
class Result:
    values: Array
    error_bound: float
    iterations: int
    history: list[Array] = field(default_factory=list)
    # Whether `max_sweeps` ended it.
    capped: bool = False
    # A policy that is as good as the values, if finding it took no extra work.
    policy: Array | None = None


def remember(history: list[Array], values: Array) -> None:
    history.append(values)
    # They are stacked into a second copy at the end.
    machine.require_memory(3 * len(history) * values.nbytes, "Recording every sweep", "Set max_sweeps.")


def converge(problem: Problem, steps: Iterator[Backup], stopping: Stopping) -> Result:
    tolerance, discounted = stopping.tolerance, problem.gamma < 1
    history: list[Array] = []
    least, idle, worth_checking = math.inf, 0, tolerance
    for count, step in enumerate(steps):
        if stopping.record:
            remember(history, step.values)
        if count == stopping.max_sweeps:
            return Result(step.values, bounds.error_of(problem, step), count, history, capped=True)
        change = max(step.high, -step.low) if discounted and stopping.watched else step.span
        least, idle = (change, 0) if change < least else (least, idle + 1)
        circling = idle > PATIENCE and least * (1 - problem.gamma if discounted else 1e-6) <= step.noise
        if change <= step.noise / 2 or circling:
            break
        if discounted:
            if (bounds.error_of(problem, step) if stopping.watched else bounds.centred(problem, step)[1]) <= tolerance:
                break
        elif step.span <= worth_checking:  # At gamma 1 a bound costs linear solves.
            if (error := bounds.error_of(problem, step)) <= tolerance:
                return Result(step.values, error, count, history)
            worth_checking = step.span * max(1e-3, tolerance / error / 2)
    error = bounds.error_of(problem, step)
    if discounted and error > tolerance:
        shift, centred_error = bounds.centred(problem, step)
        if centred_error < error:
            model = problem.model
            terminal = (np.diff(model.first_pair) == 1) & (model.lengths[step.greedy] == 0) if problem.can_end else 0
            return Result(step.best + np.where(terminal, 0.0, shift), centred_error, count, history, policy=step.greedy)
    return Result(step.values, error, count, history, policy=step.greedy if discounted else None)
