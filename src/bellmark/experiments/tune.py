"""A search for good settings. The winner's score was picked for being high, so it is measured again on fresh seeds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from optuna.trial import Trial, TrialState

from bellmark import training
from bellmark.core.errors import BellmarkError
from bellmark.core.files import exists, user_path
from bellmark.core.fingerprints import data_digest
from bellmark.experiments import spaces
from bellmark.experiments.crew import Crew
from bellmark.experiments.grid import flattened, request_for
from bellmark.experiments.jobs import Job, Result
from bellmark.experiments.settings import Measure, Resources, Tuning
from bellmark.experiments.study import TRIALS, Study, open_study
from bellmark.experiments.sweep import job_for
from bellmark.preset_files import write_preset
from bellmark.registry import find_algorithm
from bellmark.runs import folder as run_folder
from bellmark.runs.checkpoint import Checkpoint
from bellmark.runs.progress import Display
from bellmark.training import Request

PRESET = "preset.toml"
# The shares of its budget after which a trial is scored.
STAGES = (0.25, 0.5, 1.0)
# Trials have seeds from here on, so those from 0 are fresh.
FIRST_TRIAL_SEED = 1_000_000
FAILURES_TO_GIVE_UP = 5


@dataclass(frozen=True)
class Tuned:
    """After a signal, only `out` and `trials` need be there."""

    out: Path
    # Each one's `number`, `state`, `settings`, `score` and `error`.
    trials: list[dict[str, Any]]
    signal: int | None
    winner: dict[str, Any] | None = None
    preset: Path | None = None
    # The folders of the fresh seeds: the winner's, and those of the settings that it is to replace.
    folders: tuple[Path, ...] = ()
    fresh: tuple[list[Result], ...] = ()

    @property
    def scored_runs(self) -> list[Path]:
        runs = ((f, *numbered) for f, own in zip(self.folders, self.fresh, strict=True) for numbered in enumerate(own))
        return [run_folder.seed_folder(folder, seed) for folder, seed, result in runs if result.score is not None]


def run(
    algorithm: str,
    env: Any,
    search: Mapping[str, Any] | None,
    fixed: Mapping[str, Any],
    settings: Tuning,
    out: Any,
    display: Display,
) -> Tuned:
    base = _base(algorithm, env, fixed, settings)
    setup = training.prepare(base, display.notice)
    setup = setup if settings.ray is None else replace(setup, device="cpu")  # The GPUs may all be elsewhere.
    plan = find_algorithm(algorithm).part("plan")(base.typed, base.options.preset, base.budget, setup)
    space = spaces.distributions(search or spaces.usual_search(plan.settings, base.typed), base.typed)
    if not space:
        raise BellmarkError(f"{algorithm} has no usual setting left to search. Name some with --search.")
    measure = settings.part(Measure)
    identity = training.identity_of(base, setup) | {"budget": base.budget.typed(), "measure": measure.typed()}
    if out is None:
        named = run_folder.default_folder(identity | {"seed": "s", "search": data_digest(repr(space))})
        out = named.with_name(f"tune-{named.name}")
    if exists((out := user_path(out)) / run_folder.SETTINGS):
        raise BellmarkError(f"{out} holds a single run, so a study cannot go in it. Use another --out.")
    with (
        run_folder.locked(out),
        open_study(out, identity, space, settings.study_seed) as study,
        Crew(settings.part(Resources), max(settings.trials, 2 * settings.seeds), display) as crew,
    ):
        display.remark(f"Searching {', '.join(space)} of {algorithm}, {crew.size:,} trials at a time, in {out}")
        Search(study, crew, replace(base, out=out / TRIALS), settings, display).run()
        trials = [_described(trial) for trial in study.trials()]
        if crew.signal is not None:
            return Tuned(out, trials, crew.signal)
        best = max(study.trials(TrialState.COMPLETE), key=lambda trial: trial.values[0])
        typed = base.typed.updated(**spaces.values_of(best.params))
        write_preset(out / PRESET, algorithm, plan.preset, typed.typed())
        rivals = (
            replace(base, typed=typed, out=out / "fresh" / f"trial-{best.number}"),
            replace(base, out=out / "fresh" / "untuned"),
        )
        fresh = _measure_again(rivals, crew, settings)
        folders = tuple(rival.out for rival in rivals if rival.out)
        return Tuned(out, trials, crew.signal, trials[best.number], out / PRESET, folders, fresh)


class Search:
    def __init__(self, study: Study, crew: Crew, base: Request, settings: Tuning, display: Display) -> None:
        self._study, self._crew, self._base, self._settings, self._display = study, crew, base, settings, display
        self._under_way: dict[Path, tuple[Trial, int]] = {}
        self._failures: list[str] = []

    def run(self) -> None:
        study = self._study
        for trial in study.unfinished():
            stage = len(study.trials()[trial.number].intermediate_values)
            self._submit(trial, min(stage, len(STAGES) - 1))
        self._fill()
        for job, result in self._crew.results():
            self._take(*self._under_way.pop(job.out), result)
            self._fill()
        if self._crew.signal is None and not study.trials(TrialState.COMPLETE):
            errors = [trial.user_attrs["error"] for trial in study.trials() if "error" in trial.user_attrs]
            raise BellmarkError(f"No trial has finished. {errors[-1] if errors else 'Repeat the command.'}")

    def _fill(self) -> None:
        study, crew, wanted = self._study, self._crew, self._settings.trials
        is_hopeless = len(self._failures) >= FAILURES_TO_GIVE_UP and not study.trials(TrialState.COMPLETE)
        while crew.waiting < crew.size and len(study.trials()) < wanted and crew.signal is None and not is_hopeless:
            self._submit(study.ask(), 0)
        ended = len(study.trials()) - crew.waiting
        self._display.show(min(1, ended / wanted), f"{ended:,} of {wanted:,} trials")

    def _submit(self, trial: Trial, stage: int) -> None:
        base, stage = self._base, stage if self._settings.prune else len(STAGES) - 1
        assert base.out is not None
        options = base.options.updated(seed=FIRST_TRIAL_SEED + trial.number, discard_checkpoint=STAGES[stage] == 1)
        typed, out = base.typed.updated(**spaces.values_of(trial.params)), base.out / f"trial-{trial.number}"
        request = replace(base, typed=typed, options=options, out=out, share=STAGES[stage])
        self._under_way[out] = trial, stage
        self._crew.submit(Job(request, self._settings.part(Measure), self._settings.cores))

    def _take(self, trial: Trial, stage: int, result: Result) -> None:
        if result.error is not None:
            self._display.notice(f"Trial {trial.number} failed. {result.error}")
            self._failures.append(result.error)
            trial.set_user_attr("error", result.error)
            # The sampler ignores a trial that failed, and keeps away from one that was pruned.
            self._study.optuna.tell(trial, state=TrialState.PRUNED)
        elif result.score is not None:
            signed = -result.score if result.minimise else result.score
            trial.set_user_attr("score", result.score)
            if stage not in self._study.trials()[trial.number].intermediate_values:
                trial.report(signed, stage)
            if STAGES[stage] == 1:
                self._study.optuna.tell(trial, signed)
            elif trial.should_prune():
                self._study.optuna.tell(trial, state=TrialState.PRUNED)
                assert self._base.out is not None
                Checkpoint(self._base.out / f"trial-{trial.number}" / run_folder.CHECKPOINT).discard()
            else:
                self._submit(trial, stage + 1)


def _base(algorithm: str, env: Any, fixed: Mapping[str, Any], settings: Tuning) -> Request:
    if algorithm == "auto":
        raise BellmarkError("auto has no settings to tune. Name the algorithm that it picks.")
    if settings.until is not None:
        raise BellmarkError(
            "Trials are compared at equal budgets, so tune takes steps, episodes or minutes, not until."
        )
    values = flattened({key: [value] for key, value in fixed.items()})
    return request_for(algorithm, env, {key: value for key, (value,) in values.items()}, settings)


def _measure_again(rivals: tuple[Request, ...], crew: Crew, settings: Tuning) -> tuple[list[Result], ...]:
    jobs = [[job_for(rival, seed, settings) for seed in range(settings.seeds)] for rival in rivals]
    results = crew.finish([job for own in jobs for job in own], "runs on fresh seeds")
    return tuple([results.get(job.out, Result()) for job in own] for own in jobs)


def _described(trial: Any) -> dict[str, Any]:
    error = trial.user_attrs.get("error")
    return {
        "number": trial.number,
        "state": "failed" if error else trial.state.name.lower(),
        "settings": spaces.values_of(trial.params),
        "score": trial.user_attrs.get("score"),
        "error": error,
    }
