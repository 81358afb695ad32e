"""The run driver. It owns budgets, progress, metrics, checkpoints and signals, for every learner.

Nothing that it does by the clock touches the learner's state, so a broken run and an unbroken one learn the same.
"""

import sys
import time
from contextlib import ExitStack

from bellmark.core.agent_file import AgentRecord
from bellmark.core.files import reading
from bellmark.core.protocols import Learner, Leg, Ring, State
from bellmark.runs.budget import Budget, Totals
from bellmark.runs.metrics import Line, MetricsLog, latest
from bellmark.runs.progress import Display
from bellmark.runs.run_files import Outcome, RunFiles, Standing
from bellmark.runs.selection import Selection
from bellmark.runs.signals import HeldSignals

SECONDS_BETWEEN_REDRAWS = 0.25
FIRST_CHECKPOINT_SECONDS = 2
# Writing no more replay than this at a time keeps each pause short.
MOST_UNSAVED_BYTES = 64_000_000


class Driver:
    def __init__(
        self,
        learner: Learner,
        selection: Selection,
        budget: Budget,
        horizon: Budget,
        files: RunFiles | None,
        display: Display,
        started: float,
    ) -> None:
        """`horizon` is the run's first budget, and `started` the `time.monotonic` at which this sitting began."""
        self._learner, self._selection, self._budget, self._horizon = learner, selection, budget, horizon
        self._files, self._display, self._started = files, display, started
        self._log: MetricsLog | None = None
        self._signals = HeldSignals()
        self._latest: Line = {}
        self._reported = Totals()
        self._first_share: float | None = None
        self._redraw_at = 0.0
        self._save_at = 0.0
        self._save_at_rows: list[tuple[Ring, int]] = []

    def run(self) -> Outcome:
        with ExitStack() as stack:
            if self._files is not None:
                saved, self._files.saved = self._files.saved, None
                if saved is not None:
                    self._load(saved)
                keep = saved["metrics_bytes"] if saved else 0
                self._log = MetricsLog(self._files.folder, keep, self._files.options.tensorboard)
                stack.callback(self._log.close)
                self._latest = self._files.newest_metrics() if saved else {}
            resumed_from = self._learner.steps
            stack.enter_context(self._signals)
            stopped_by = self._train()
            if stopped_by != "interrupted":
                stopped_by = self._finish(stopped_by)
            agent, totals = self._save(stopped_by)
            if self._files is not None and stopped_by != "interrupted":
                self._files.tidy()
        return Outcome(agent, totals, resumed_from, stopped_by, self._signals.received, self._latest)

    def _train(self) -> str:
        learner, selection = self._learner, self._selection
        self._schedule_checkpoint(0)
        while not self._interrupted():
            totals = self._totals()
            # Leave time for the last evaluation, which may run a little longer than the one before.
            soon = Totals(
                totals.steps, totals.episodes, totals.seconds + 1.2 * selection.seconds * selection.keeps_best
            )
            if stopped_by := self._budget.met(soon, selection.passed_by(learner)):
                return stopped_by
            if selection.is_due(learner, self._budget.until):
                self._evaluate()
                continue
            steps, episodes = self._next_report()
            learner.advance(self._leg(totals, steps, episodes))
            if learner.steps >= steps or learner.episodes >= episodes:
                self._report()
            self._redraw()
            if self._files is not None and self._checkpoint_is_due():
                self._save(None)
        return "interrupted"

    def _finish(self, stopped_by: str) -> str:
        learner, selection = self._learner, self._selection
        if learner.steps > self._reported.steps:
            self._report()
        if line := learner.conclude():
            self._write(line)
        if selection.best is not None and selection.done_at < learner.steps:
            self._evaluate()
            if selection.done_at < learner.steps:
                return "interrupted"
        return "until" if self._budget.met(Totals(), selection.passed_by(learner)) else stopped_by

    def _totals(self) -> Totals:
        return Totals(self._learner.steps, self._learner.episodes, time.monotonic() - self._started)

    def _next_report(self) -> tuple[int, int]:
        """About 20 lines for each doubling at first, so that short runs have a curve and long ones a small file."""
        steps, episodes = self._reported.steps, self._reported.episodes
        if self._learner.is_quick:
            return steps + max(100, steps // 30), episodes + max(1, episodes // 30)
        return steps + min(max(100, steps // 30), 2_000), sys.maxsize

    def _leg(self, totals: Totals, steps: int, episodes: int) -> Leg:
        budget, horizon = self._budget, self._horizon
        last_step = min(steps, budget.steps or steps, self._selection.next_step(budget.until) or steps)
        last_episode = min(episodes, budget.episodes or episodes)
        return Leg(self._progress(totals), last_step, last_episode, horizon.steps or 0, horizon.episodes or 0)

    def _progress(self, totals: Totals) -> float:
        """Schedules begin at the first step, though start-up has by then used some of the clock."""
        share = self._horizon.share(totals)
        if self._first_share is None:
            self._first_share = share
        return 1.0 if share == 1 else (share - self._first_share) / (1 - self._first_share)

    def _interrupted(self) -> bool:
        return self._signals.received is not None

    def _late(self) -> bool:
        return self._budget.shares(self._totals()).get("minutes", 0) >= 1

    def _evaluate(self) -> None:
        def interrupted() -> bool:
            self._redraw()
            return self._interrupted()

        if line := self._selection.evaluate(self._learner, self._budget.until, interrupted, self._late):
            self._write(line)

    def _report(self) -> None:
        self._reported = Totals(self._learner.steps, self._learner.episodes)
        self._write(self._learner.report())

    def _write(self, line: Line) -> None:
        totals = self._totals()
        self._latest = latest(self._latest, line)
        if self._log is not None:
            self._log.write(vars(totals) | {"seconds": round(totals.seconds, 3)} | line)

    def _redraw(self) -> None:
        if time.monotonic() >= self._redraw_at:
            self._redraw_at = time.monotonic() + SECONDS_BETWEEN_REDRAWS
            totals = self._totals()
            self._display.update(self._budget.share(totals), totals, self._latest)

    def _save(self, stopped_by: str | None) -> tuple[AgentRecord, Totals]:
        began, totals = time.monotonic(), self._totals()
        last = self._learner.record()
        agent = self._selection.best or last
        if self._files is not None and self._log is not None:
            minutes = (self._budget.minutes or 0) if stopped_by == "minutes" else 0
            passed = self._selection.passed_by(self._learner)
            standing = Standing(totals, stopped_by not in (None, "interrupted"), passed, minutes)
            state = {
                "metrics_bytes": self._log.settle(),
                "reported_at": [self._reported.steps, self._reported.episodes],
                "first_share": self._first_share,
                "selection": self._selection.state(),
            }
            self._files.save(standing, state, self._learner, agent, last)
            self._schedule_checkpoint(time.monotonic() - began)
        return agent, totals

    def _checkpoint_is_due(self) -> bool:
        return time.monotonic() >= self._save_at or any(ring.end >= row for ring, row in self._save_at_rows)

    def _schedule_checkpoint(self, last_took: float) -> None:
        wait = self._files.options.checkpoint_seconds if self._files else None
        if wait is None:
            wait = min(max(FIRST_CHECKPOINT_SECONDS, 100 * last_took), 120)
            rings = [
                ring for ring in self._learner.rings.values() if ring.capacity * ring.row_bytes > MOST_UNSAVED_BYTES
            ]
            self._save_at_rows = [(ring, ring.end + MOST_UNSAVED_BYTES // ring.row_bytes) for ring in rings]
        self._save_at = time.monotonic() + wait

    def _load(self, saved: State) -> None:
        assert self._files is not None
        with reading(self._files.checkpoint.folder):
            totals = Standing.from_json(saved["run"]).totals
            self._display.remark(f"Continuing from step {totals.steps:,}.")
            self._started -= totals.seconds
            self._reported, self._first_share = Totals(*saved["reported_at"]), saved["first_share"]
            self._selection.load_state(saved["selection"])
            self._files.checkpoint.fill(self._learner.rings)
            self._learner.load_state(saved["learner"])
