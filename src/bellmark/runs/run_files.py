"""What a run has saved in its folder: the checkpoint, and the agent files that follow it."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError
from bellmark.core.files import exists, reading
from bellmark.core.protocols import Learner, State
from bellmark.runs.budget import Budget, Totals
from bellmark.runs.checkpoint import Checkpoint
from bellmark.runs.folder import AGENT, CHECKPOINT, LAST
from bellmark.runs.metrics import Line, newest, read_metrics
from bellmark.runs.options import RunOptions


@dataclass(frozen=True)
class Outcome:
    agent: AgentRecord
    totals: Totals
    resumed_from: int
    # The budget that was met, or "interrupted".
    stopped_by: str
    signal: int | None = None
    # The newest value of each metric.
    metrics: Line = field(default_factory=dict)


@dataclass(frozen=True)
class Standing:
    """Where a run stood when it saved."""

    totals: Totals
    finished: bool
    # The score confirmed for `until`, if any.
    passed: float | None
    # A run stops a little short of its minutes, to leave time for its last evaluation; they still count as spent.
    minutes_spent: float

    @classmethod
    def from_json(cls, data: State) -> Standing:
        return cls(Totals(**data["totals"]), data["finished"], data["passed"], data["minutes_spent"])

    def meets(self, budget: Budget) -> str | None:
        return budget.met(replace(self.totals, seconds=max(self.totals.seconds, 60 * self.minutes_spent)), self.passed)


class RunFiles:
    def __init__(self, folder: Path, options: RunOptions) -> None:
        self.folder, self.options = folder, options
        self.checkpoint = Checkpoint(folder / CHECKPOINT)
        self.saved = self.checkpoint.state() if self.checkpoint.exists else None

    def save(self, standing: Standing, state: State, learner: Learner, agent: AgentRecord, last: AgentRecord) -> None:
        """Writes the checkpoint, and only then the agent files, which are thus never ahead of it."""
        self.checkpoint.save(state | {"run": asdict(standing), "learner": learner.state()}, learner.rings)
        agent.write(self.folder / AGENT)
        AgentRecord(last.description | {"run": asdict(standing)}, last.tensors).write(self.folder / LAST)

    def finished(self, budget: Budget) -> Outcome | None:
        """The outcome of a run that has nothing left to do. One that has, but cannot continue, is refused."""
        try:
            agent, last = (AgentRecord.read(self.folder / name) for name in (AGENT, LAST))
            with reading(self.folder / LAST):
                standing = Standing.from_json(last.description["run"])
                whole = self.saved is None or (standing.finished and asdict(standing) == self.saved["run"])
                stopped_by = standing.meets(budget) if whole else None
        except BellmarkError:
            stopped_by = None  # If there is a checkpoint, it will write the agent files again.
        if stopped_by is not None:
            self.tidy()
            return Outcome(agent, standing.totals, standing.totals.steps, stopped_by, None, self.newest_metrics())
        if self.saved is None and any(exists(self.folder / name) for name in (AGENT, LAST)):
            raise BellmarkError(
                f"{self.folder} has an agent but no checkpoint, so it cannot continue. To go on from its weights, "
                f"use --from {self.folder} and another --out."
            )
        return None

    def newest_metrics(self) -> Line:
        try:
            return newest(read_metrics(self.folder))
        except BellmarkError:  # They only add to what a command prints.
            return {}

    def tidy(self) -> None:
        if self.options.discard_checkpoint and self.checkpoint.folder.exists():
            self.checkpoint.discard()
