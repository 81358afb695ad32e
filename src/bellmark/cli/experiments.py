"""`bellmark sweep`, `tune`, `compare` and `export`."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from bellmark.cli.flags import ENV_HELP, Env, EnvArgs, Json, OwnCode, RunOrFile
from bellmark.cli.output import aligned, answer, stdout_kept_clear, waiting
from bellmark.core.errors import BellmarkError, import_extra
from bellmark.core.pairs import parse_env_args, parse_pairs
from bellmark.core.settings import GIVEN_NAMES
from bellmark.experiments.settings import Experiment, Measure, Tuning

if TYPE_CHECKING:
    from bellmark.experiments.comparison import Comparison

SOME_RUN_FAILED = 1
PANELS_SHOWN, FAILURES_SHOWN = 8, 10
Preset = Annotated[str | None, Parameter(help="Where unset settings come from: a name, or a .toml file.")]


def sweep(
    plan: Annotated[str | None, Parameter(help="A .toml file, or a suite: atari49. Flags override it.")] = None,
    /,
    *,
    algorithms: Annotated[list[str] | None, Parameter(help="One or more.", consume_multiple=True)] = None,
    envs: Annotated[list[str] | None, Parameter(help=f"One or more. {ENV_HELP}", consume_multiple=True)] = None,
    grid: Annotated[
        list[str] | None,
        Parameter(
            name="--set",
            help="NAME=A,B: a setting's values, each in brackets if it has commas. ppo.NAME is for one algorithm, and "
            "env.NAME an argument of the environment. Repeatable.",
        ),
    ] = None,
    preset: Preset = None,
    env_args: EnvArgs = None,
    out: Annotated[Path | None, Parameter(help="The folder for the runs. Unless given, one under runs/.")] = None,
    settings: Annotated[Experiment | None, Parameter(name="*")] = None,
    as_json: Json = False,
) -> int:
    from bellmark.experiments import sweep as sweeps
    from bellmark.runs.progress import Display

    values = {key: _values(key, text) for key, text in _pairs(grid, "--set").items()}
    values |= {key: [value] for key, value in _fixed(preset, env_args, values).items()}
    given = {
        "algorithms": algorithms,
        "envs": envs,
        "set": values,
        "out": out,
        **(settings.typed() if settings else {}),
    }
    with stdout_kept_clear(), Display(progress=True) as display:
        done = sweeps.run(sweeps.described(plan, given), display)
        failures, found = done.failures, None
        if failures and not done.scores and done.signal is None:
            raise BellmarkError(f"Every run failed. {next(iter(failures.values()))}")
        if done.scores and done.signal is None:
            found = _compared(list(done.scores), done.measure, done.out / "results.csv")
    runs = [
        {
            "out": str(folder),
            **asdict(one.totals),
            "resumed_from": one.resumed_from,
            "score": one.score,
            "error": one.error,
        }
        for folder, one in done.results.items()
    ]
    before = sum(run["resumed_from"] == run["steps"] and run["score"] is not None for run in runs)
    lines = [
        f"{len(done.scores):,} of {done.planned:,} runs are finished"
        + f", {before:,} of them earlier" * bool(before)
        + "."
    ]
    lines += [f"{folder} failed. {error}" for folder, error in list(failures.items())[:FAILURES_SHOWN]]
    lines += [f"{len(failures) - FAILURES_SHOWN:,} more failed."] * (len(failures) > FAILURES_SHOWN)
    is_whole = len(done.scores) == done.planned
    command = shlex.join(["bellmark", "compare", str(done.out), *_flags(done.measure.typed()), "--out", "report.html"])
    lines.append(f"For curves: {command}" if is_whole else f"Saved in {done.out}; repeat the command for the rest.")
    data = {"out": str(done.out), "runs": runs, "failed": len(failures), **_as_json(found)}
    answer(as_json, data, *_summary(found), *lines)
    return 128 + done.signal if done.signal else 0 if is_whole else SOME_RUN_FAILED


def tune(
    algorithm: Annotated[str, Parameter(help="Its name, as for train.")],
    env: Env,
    /,
    *,
    search: Annotated[
        list[str] | None,
        Parameter(help="NAME=LOW..HIGH or NAME=A,B,C. Repeatable. Unless given, the settings that usually matter."),
    ] = None,
    fixed: Annotated[list[str] | None, Parameter(name="--set", help="NAME=VALUE: one to keep. Repeatable.")] = None,
    preset: Preset = None,
    env_args: EnvArgs = None,
    out: Annotated[Path | None, Parameter(help="The study's folder. Unless given, one under runs/.")] = None,
    settings: Annotated[Tuning | None, Parameter(name="*")] = None,
    as_json: Json = False,
) -> int:
    import_extra("optuna", "tune")
    from bellmark.experiments import tune as tuning
    from bellmark.runs.progress import Display

    settings, found = settings or Tuning(), None
    ranges = {
        name: tuple(ends) if len(ends := re.split(r"\s*\.\.\s*", text)) > 1 else _values(name, text)
        for name, text in _pairs(search, "--search").items()
    }
    kept = {key: _value(key, text) for key, text in _pairs(fixed, "--set").items()}
    kept |= _fixed(preset, env_args, kept)
    with stdout_kept_clear(), Display(progress=True) as display:
        done = tuning.run(algorithm, env, ranges, kept, settings, out, display)
        if scored := done.scored_runs:
            found = _compared(scored, settings.part(Measure))
    states = [trial["state"] for trial in done.trials]
    lines = [f"{len(states):,} trials: " + ", ".join(f"{states.count(s):,} {s}" for s in sorted(set(states))) + "."]
    data = {
        "out": str(done.out),
        "trials": done.trials,
        "winner": done.winner,
        "preset": done.preset and str(done.preset),
    }
    data["fresh"] = {
        name: [one.score for one in own] for name, own in zip(("winner", "untuned"), done.fresh, strict=False)
    }
    if done.signal is not None or done.winner is None:
        answer(as_json, data, *lines, f"Saved in {done.out}; repeat the command to continue.")
        return 128 + (done.signal or 0)
    lines.append(f"The best, trial {done.winner['number']}, scored {done.winner['score']:,.5g}. On fresh seeds:")
    words = ["bellmark", "train", algorithm, env, "--preset", str(done.preset)]
    chosen = settings.typed() | kept | done.winner["settings"]
    words += _flags({name: chosen.get(name) for name in ("steps", "episodes", "minutes", "network", *GIVEN_NAMES)})
    words += [f"--env-arg={key[4:]}={value!r}" for key, value in kept.items() if key.startswith("env.")]
    answer(as_json, data | _as_json(found), *lines, "", *_summary(found), f"To use it: {shlex.join(words)}")
    return 0 if len(scored) == 2 * settings.seeds else SOME_RUN_FAILED


def compare(
    *runs: Annotated[Path, Parameter(help="Runs, or folders that hold them.", required=True)],
    out: Annotated[
        list[Path] | None, Parameter(help="A .html page, or a .png, .svg, .pdf or .csv. Repeatable.")
    ] = None,
    envs: Annotated[
        list[str] | None,
        Parameter(name="--env", help="Your own environment or game, for runs that have no score yet. Repeatable."),
    ] = None,
    network: OwnCode = None,
    scales: Annotated[
        list[str] | None,
        Parameter(
            name="--scale",
            help="To pool environments: NAME=WORST,BEST for each, or observed for their runs' own range. Atari games "
            "need none.",
        ),
    ] = None,
    measure: Annotated[Measure | None, Parameter(name="*")] = None,
    as_json: Json = False,
) -> None:
    from bellmark import experimenting

    pairs = (text.rpartition("=") for text in scales or ())
    spans: Any = {name.strip(): ends.split(",") for name, _, ends in pairs}
    if "" in spans:
        spans = scales[0] if scales and len(scales) == 1 else ""
    with stdout_kept_clear():
        found = experimenting.compare(
            *runs,
            out=out or (),
            envs=envs,
            network=network,
            scales=spans,
            progress=True,
            **(measure.typed() if measure else {}),
        )
    files = [str(file) for file in out or ()]
    answer(as_json, {"out": files, **_as_json(found)}, *_summary(found), *(f"Saved {file}" for file in files))


def export(
    run: RunOrFile,
    /,
    *,
    out: Annotated[Path, Parameter(help="A .onnx for a network; a .csv, .tsv or .xlsx for a table.")],
    network: OwnCode = None,
    game: Annotated[str | None, Parameter(help="Your own game again, or another size of gomoku.")] = None,
    env_args: EnvArgs = None,
    as_json: Json = False,
) -> None:
    from bellmark.reports.export import export

    with stdout_kept_clear(), waiting("Exporting"):
        facts = export(run, out, network=network, game=game, env_args=parse_env_args(env_args))
    ports = [
        [f"  {side[:-1]}", name, port["type"], f"({', '.join(map(str, port['shape']))})"]
        for side in ("inputs", "outputs")
        for name, port in facts.get(side, {}).items()
    ]
    what = "checked against the agent under onnxruntime" if ports else f"with {facts['rows']:,} rows"
    answer(as_json, {"out": str(out), **facts}, f"Saved {out}, {what}.", *aligned(ports))


def _flags(values: dict[str, Any]) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items() if value is not None]


def _pairs(pairs: list[str] | None, flag: str) -> dict[str, str]:
    if len(texts := parse_pairs(pairs, flag)) < len(pairs or ()):
        raise BellmarkError(f"{flag} names a setting twice. Give all its values at once, as in NAME=A,B.")
    return texts


def _fixed(preset: str | None, env_args: list[str] | None, others: dict[str, Any]) -> dict[str, Any]:
    arguments = {f"env.{key}": value for key, value in parse_env_args(env_args).items()}
    arguments |= {"preset": preset} if preset else {}
    for key in arguments.keys() & others.keys():
        raise BellmarkError(f"{key} is given twice: by --set, and by its own flag.")
    return arguments


def _values(key: str, text: str) -> list[Any]:
    """Split at the commas that are in no brackets."""
    from bellmark.experiments.grid import has_parts
    from bellmark.registry import ALGORITHMS

    words, depth = [""], 0
    for letter in text:
        depth += (letter in "[({") - (letter in "])}")
        words[-1:] = [words[-1], ""] if letter == "," and not depth else [words[-1] + letter]
    words, name = [word.strip() for word in words], key.rpartition(".")[2]
    if not all(words):
        raise BellmarkError(f"{key}={text} has an empty value.")
    is_bare = len(words) > 1 and not key.startswith("env.") and not all(word[0] in "[(" for word in words)
    if is_bare and any(has_parts(algorithm, name) for algorithm in ALGORITHMS):
        raise BellmarkError(
            f"{key}={text} may be one value or several. Put each in brackets, as in '{key}=[64,64],[256,256]'."
        )
    return [_value(key, word) for word in words]


def _value(key: str, word: str) -> Any:
    """An algorithm's settings read text themselves."""
    if key.startswith("env."):
        return parse_env_args([f"value={word}"])["value"]
    return None if word.lower() == "none" else word[1:-1] if word[:1] + word[-1:] in ("[]", "()") else word


def _compared(runs: list[Path], measure: Measure, *files: Path) -> Comparison:
    from bellmark import experimenting

    return experimenting.compare(runs, out=files, progress=False, **measure.typed())


def _as_json(found: Comparison | None) -> dict[str, Any]:
    from bellmark.reports.comparison_tables import as_json

    return as_json(found) if found else {}


def _summary(found: Comparison | None) -> Iterator[str]:
    from bellmark.reports import comparison_tables as tables

    if found is None:
        return
    atari = tables.atari_table(found)
    in_the_table = len(found.panels) > PANELS_SHOWN and len(atari) > len(found.panels)
    for panel in found.sections[: bool(found.pooled)] if in_the_table else found.sections:
        yield f"{panel.title}: {panel.kind}" + ", where lower is better" * panel.minimise
        for rows in filter(None, (tables.scores_table(panel), tables.improvements_table(panel))):
            yield from (*(f"  {line}" for line in aligned(rows)), "")
    yield from (*aligned(atari), "") if atari else ()
    yield from found.notes
