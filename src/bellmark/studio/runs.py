"""The runs in the folder: how each stands, its curves, and comparisons."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter
from pydantic import Field

from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError
from bellmark.core.files import reading
from bellmark.core.settings_table import as_typed
from bellmark.experimenting import compare
from bellmark.reports import comparison_tables, series
from bellmark.runs.folder import LAST, SETTINGS, read_settings
from bellmark.runs.metrics import FILE_NAME, NOISY, Line, newest
from bellmark.runs.thinning import newest_lines, read_thinned
from bellmark.studio import launching, sittings
from bellmark.studio.answers import Answer, Question
from bellmark.studio.episodes import check_agent
from bellmark.studio.folder import Folder, TheFolder

router = APIRouter()
AXES = ("steps", "episodes", "seconds")


class Chosen(Question):
    runs: Annotated[list[str], Field(min_length=1, max_length=1_000)]
    # A logged metric, in place of fresh episodes.
    metric: str | None = None


@router.get("/runs")
def listing(folder: TheFolder) -> Answer:
    return Answer({"folder": str(folder.as_typed), "runs": [_summary(folder, name) for name in folder.runs()]})


@router.get("/run")
def details(folder: TheFolder, name: str) -> Answer:
    run, found = folder.run(name), _summary(folder, name)
    found["log"] = sittings.printed(run).strip()
    if "algorithm" in found:
        with reading(run / SETTINGS):
            stored = read_settings(run)
            resolved = stored["resolved"]
            values = {"preset": resolved["preset"], "seed": stored["seed"], **resolved["settings"]}
            found["settings"] = [[key, as_typed(value), key in stored["typed"]] for key, value in values.items()]
            found |= {"horizon": resolved["horizon"], "why": resolved["why"]}
        found["budget"] = {} if found["status"] == "running" else sittings.last_budget(run)
        try:
            launching.Launch.continuing(folder, launching.Named(name=name))
        except BellmarkError as error:
            found["cannot_continue"] = str(error)
    return Answer(found)


@router.get("/curves")
def curves(folder: TheFolder, name: str, against: Literal["steps", "episodes", "seconds"] = "steps") -> Answer:
    run = folder.run(name)
    lines, thinned = read_thinned(run) if (run / FILE_NAME).exists() else ([], False)
    with reading(run / FILE_NAME):
        names = sorted({metric for line in lines for metric in line} - set(AXES))
        found = {metric: _curve(lines, against, metric) for metric in names}
    usual = [metric for metric in series.USUAL if metric in found]
    return Answer({"curves": found, "usual": usual or names[:1], "thinned": thinned})


@router.post("/compare")
def comparison(folder: TheFolder, chosen: Chosen) -> Answer:
    runs = [folder.run(name) for name in chosen.runs]
    for run in runs if chosen.metric is None else ():
        check_agent(run)
    found = compare(runs, progress=False, **({"metric": chosen.metric} if chosen.metric else {}))
    tables = [
        {"title": title, "rows": rows}
        for panel in found.sections
        for title, rows in (
            (f"{panel.title}: {panel.kind}", comparison_tables.scores_table(panel)),
            ("Which is better", comparison_tables.improvements_table(panel)),
        )
    ]
    tables.append({"title": "Settings that differ", "rows": comparison_tables.settings_table(found)})
    return Answer({"tables": [table for table in tables if table["rows"]], "notes": found.notes})


def _curve(lines: list[Line], against: str, metric: str) -> dict[str, Any]:
    x, y = series.series_of(lines, against, metric)
    curve = {"label": series.label_of(metric), "x": x, "y": y, "beside": None}
    if metric in NOISY:
        curve["smoothed"] = series.smoothed(y)
    if metric in series.PLUNGING:
        evenly = np.interp(np.linspace(x[0], x[-1], len(x)), x, series.smoothed(y) if metric in NOISY else y)
        curve["limits"] = series.without_the_plunge([evenly], np.nanmin(y))
    if metric == "return" or metric in series.EXACT:
        curve["beside"] = series.EXACT.get(metric, ("evaluation_return", "evaluation"))
    return curve


def _summary(folder: Folder, name: str) -> dict[str, Any]:
    found: dict[str, Any] = {"name": name}
    try:
        run = folder.run(name)
        is_live = launching.process_of(run) is not None
        if not (run / SETTINGS).exists():
            ending = "failed" if sittings.last_sitting(run).complaint else "stopped"
            found["cannot_continue"] = (
                "It ended before it had saved anything. Start a new run, which may have this name."
            )
            return found | {"status": "starting" if is_live else ending}
        stored = read_settings(run)
        with reading(run):
            found |= {"algorithm": stored["resolved"]["algorithm"], "environment": stored["environment"]["name"]}
            found["newest"] = newest(newest_lines(run) if (run / FILE_NAME).exists() else [])
            found["changed"] = max(path.stat().st_mtime for path in (run / SETTINGS, run / FILE_NAME) if path.exists())
            found["status"] = "running" if is_live else _ending(run)
    except BellmarkError as error:
        found |= {"status": "unreadable", "problem": str(error)}
    return found


def _ending(run: Path) -> str:
    if sittings.has_failed(run):
        return "failed"
    saved = (run / LAST).exists() and AgentRecord.describe(run / LAST)["run"]["finished"]
    return "finished" if saved else "stopped"
