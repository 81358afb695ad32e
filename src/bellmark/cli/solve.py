"""`bellmark solve`: the exact answer for a table or a finite world."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bellmark.cli.flags import EnvArgs, Json, Reading
from bellmark.cli.output import answer, stdout_kept_clear, waiting
from bellmark.core.errors import BellmarkError, Notice
from bellmark.core.files import user_path
from bellmark.core.pairs import parse_env_args
from bellmark.mdp.settings import SolveSettings


def solve(
    model: Annotated[str, Parameter(help="A transition table, a finite environment, or a run that learned a model.")],
    /,
    *,
    settings: Annotated[SolveSettings | None, Parameter(name="*", negative=())] = None,
    policy: Annotated[
        str | None, Parameter(help="Evaluate this policy: uniform, or a table of state, action and maybe probability.")
    ] = None,
    out: Annotated[Path | None, Parameter(help="Save the values and policy as .csv, .tsv, .xlsx or .json.")] = None,
    plot: Annotated[Path | None, Parameter(help="Draw the solution in a .png, .svg or .pdf.")] = None,
    sweeps: Annotated[str | None, Parameter(help="Also draw the values after these sweeps, such as 1,2,3,10.")] = None,
    reading: Reading | None = None,
    env_args: EnvArgs = None,
    as_json: Json = False,
) -> None:
    from bellmark.mdp import solving
    from bellmark.reports import solution_text
    from bellmark.tables import writer

    settings, panels = settings or SolveSettings(), _counts(sweeps, plot)
    solving.check_criterion(settings)
    if out is not None:
        writer.check_suffix(out)
        for source in filter(None, (model, policy)):
            with suppress(OSError):  # One of them is no file.
                if user_path(out).samefile(user_path(source)):
                    raise BellmarkError(f"--out would overwrite the input {source}. Give another name.")
    if plot is not None:
        from bellmark.reports import figures, solution_pictures

        figures.check_suffix(plot)
    given = (reading or Reading()).given()
    # Notices are part of the answer below.
    with stdout_kept_clear(), warnings.catch_warnings(action="ignore", category=Notice), waiting("Solving"):
        mdp = solving.open_model(_learned_model(model) or model, parse_env_args(env_args), **given)
        solution = solving.solve(mdp, policy=policy, **settings.typed())
        if out is not None:
            solution.save(out)
        if plot is not None:
            solution_pictures.draw(solution, plot, panels)
    saved = (f"The {kind} is in {path}" for kind, path in (("table", out), ("picture", plot)) if path)
    answer(
        as_json, solution.to_json() if as_json else {}, *(() if as_json else solution_text.describe(solution)), *saved
    )


def _learned_model(model: str) -> object:
    from bellmark.runs.folder import names_an_agent

    if not names_an_agent(model):
        return None
    from bellmark.given import load_agent

    if (mdp := getattr(load_agent(model), "mdp", None)) is None:
        raise BellmarkError(f"The agent in {model} keeps no table model. One from dyna-q does.")
    return mdp


def _counts(sweeps: str | None, plot: Path | None) -> list[int]:
    words = (sweeps or "").replace(",", " ").split()
    if not all(word.isdecimal() for word in words) or (words and plot is None):
        raise BellmarkError("--sweeps takes counts such as 1,2,3,10, and needs --plot to draw them in.")
    return list(map(int, words))
