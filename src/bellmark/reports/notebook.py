"""Solutions, agents, scores and runs as HTML, for notebooks."""

import base64
import functools
import io
from collections.abc import Iterable, Mapping
from contextlib import suppress
from html import escape
from typing import Any

from matplotlib.figure import Figure

from bellmark.core.errors import BellmarkError
from bellmark.mdp.model import MDP
from bellmark.mdp.solution import Solution
from bellmark.reports import curves, solution_pictures
from bellmark.reports.diagrams import fits_a_diagram
from bellmark.reports.run_report import Run
from bellmark.reports.solution_text import heading
from bellmark.runs.evaluation import Evaluation
from bellmark.runs.metrics import newest

MOST_ROWS = 20


@functools.singledispatch
def html_of(agent: Any) -> str:
    description = agent.record().description
    parts = [_title(repr(agent).strip("<>"))]
    with suppress(BellmarkError, AttributeError):  # Only a table lists its states.
        parts += [_table(["state", "value"], agent.values.items())]
    return "".join(parts) + _settings(description["settings"])


@html_of.register
def _model(mdp: MDP) -> str:
    return _title(repr(mdp).strip("<>")) + (_picture(solution_pictures.figure_of(mdp)) if fits_a_diagram(mdp) else "")


@html_of.register
def _solution(solution: Solution) -> str:
    columns = {name: cells for name, cells in solution.columns().items() if not name.startswith("action_at_step")}
    return (
        _title(f"{heading(solution)}, to within {solution.error_bound:.1e}")
        + _picture(solution_pictures.figure_of(solution))
        + _table(columns, zip(*columns.values(), strict=True))
    )


@html_of.register
def _evaluation(result: Evaluation) -> str:
    names = ["mean return", "95% from", "to", "least", "greatest", "episodes"]
    return _table(names, [(result.mean, *result.interval, min(result.returns), max(result.returns), result.episodes)])


@html_of.register
def _run(run: Run) -> str:
    try:
        picture = _picture(curves.figure_of([run.folder]))
    except BellmarkError as error:
        picture = f"<p>{escape(str(error))}</p>"
    metrics = _folded(
        "Newest metrics" + " of the first seed" * bool(run.seeds), ["metric", "value"], newest(run.metrics)
    )
    return _title(repr(run).strip("<>")) + picture + metrics + _settings(run.settings)


def _title(text: str) -> str:
    return f"<p><b>{escape(text)}</b></p>"


def _picture(figure: Figure) -> str:
    figure.savefig(drawing := io.BytesIO(), format="png", dpi=80)
    return f'<img alt="A picture of it" src="data:image/png;base64,{base64.b64encode(drawing.getvalue()).decode()}">'


def _settings(settings: Mapping[str, Any]) -> str:
    return _folded("Settings", ["setting", "value"], settings)


def _folded(title: str, header: list[str], values: Mapping[str, Any]) -> str:
    return f"<details><summary>{title}</summary>{_table(header, values.items(), len(values))}</details>"


def _table(header: Iterable[str], rows: Iterable[Iterable[Any]], most: int = MOST_ROWS) -> str:
    def line(tag: str, cells: Iterable[Any]) -> str:
        texts = (f"{cell:,.6g}" if isinstance(cell, float) else str(cell) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    rows = list(rows)
    body = line("th", header) + "".join(line("td", row) for row in rows[:most])
    more = f"<p>and {len(rows) - most:,} more rows</p>" * (len(rows) > most)
    # The classes keep Jupyter from reading a name between dollar signs as a formula.
    return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>{more}'
