"""One run of an experiment, from its request to its score."""

import gc
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from bellmark import training
from bellmark.core import machine
from bellmark.core.errors import BellmarkError, describe_exception
from bellmark.core.files import reading
from bellmark.experiments.scores import Reopening, score_of
from bellmark.experiments.settings import Measure
from bellmark.registry import find_algorithm
from bellmark.runs import folder as run_folder
from bellmark.runs.budget import Budget, Totals
from bellmark.runs.options import RunOptions
from bellmark.runs.progress import Display
from bellmark.runs.run_files import RunFiles
from bellmark.training import Request


@dataclass(frozen=True)
class Job:
    request: Request
    measure: Measure
    cores: int
    # Where its relative names lead from.
    here: Path = field(default_factory=Path.cwd)

    @property
    def out(self) -> Path:
        assert self.request.out is not None
        return self.request.out

    def has_finished(self) -> bool:
        """By what its folder holds, without making the environment."""
        try:
            with reading(self.out):
                default = Budget(**run_folder.read_settings(self.out)["resolved"]["default_budget"])
            return RunFiles(self.out, RunOptions()).finished(self.request.budget_under(default)) is not None
        except BellmarkError:  # The run itself will say what is wrong.
            return False


@dataclass(frozen=True)
class Result:
    """With neither a score nor an error, the run was stopped, and has saved."""

    score: float | None = None
    error: str | None = None
    minimise: bool = False
    totals: Totals = field(default_factory=Totals)
    resumed_from: int = 0
    notices: tuple[str, ...] = ()


def carry_out(job: Job) -> Result:
    request, display, result = job.request, Display(progress=False, keep_notices=True), Result()
    if request.options.device != "cpu":
        gc.collect()  # The last run's learner may still hold the GPU's memory.
    try:
        with machine.limited_to(job.cores):
            if (algorithm := find_algorithm(request.typed.algorithm)).learner and not job.has_finished():
                algorithm.part("learner")  # So that a worker's first run is not charged for its imports.
            outcome = training.run(request, display, time.monotonic()).outcome
            result = Result(totals=outcome.totals, resumed_from=outcome.resumed_from, notices=tuple(display.notices))
            if outcome.stopped_by == "interrupted":
                return result
            score = score_of(job.out, job.measure, Reopening(request.env, request.env_args, request.own_code))
    except Exception as error:  # One run's failure, of whatever kind, must stop no other.
        return replace(result, error=str(error) if isinstance(error, BellmarkError) else describe_exception(error))
    return replace(result, score=score.value, minimise=score.minimise)
