"""Solving a table that is dropped on the page."""

import tempfile
from pathlib import Path, PurePath
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from bellmark.core.errors import BellmarkError, TableError
from bellmark.core.files import writing
from bellmark.core.pairs import parse_pairs
from bellmark.mdp.model import MDP
from bellmark.mdp.solving import solve
from bellmark.reports.solution_text import heading
from bellmark.studio.answers import Answer, Question, refusal
from bellmark.tables.formats import SUFFIXES

router = APIRouter()
MOST_ROWS = 2_000
MOST_HORIZON = 100_000


class Problem(Question):
    # The file's, for its ending and for messages. It is never a path.
    name: str
    gamma: float | None = None
    horizon: Annotated[int | None, Query(le=MOST_HORIZON)] = None
    average: bool = False
    minimize: bool = False
    # OURS=YOURS, one on each line.
    columns: str = ""
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    download: Literal["csv", "xlsx"] | None = None


@router.post("/solve")
async def solve_upload(request: Request, problem: Annotated[Problem, Query()]) -> Response:
    return await run_in_threadpool(_answer, await request.body(), problem)


def _answer(content: bytes, problem: Problem) -> Response:
    if (suffix := PurePath(problem.name).suffix.lower()) not in SUFFIXES:
        raise BellmarkError(f"{problem.name} must end in one of {', '.join(SUFFIXES)}.")
    with tempfile.TemporaryDirectory() as scratch:
        with writing(table := Path(scratch, f"table{suffix}")):
            table.write_bytes(content)

        def named(text: str) -> str:
            return text.replace(str(table), problem.name)

        try:
            mapped = parse_pairs([line for line in problem.columns.splitlines() if line.strip()], "Columns")
            mdp = MDP.read(table, columns=mapped, **problem.model_dump(include={"sheet", "encoding", "decimal"}))
            solution = solve(mdp, **problem.model_dump(include={"gamma", "horizon", "average", "minimize"}))
        except TableError as error:
            return refusal(named(str(error)), header=list(error.header), rows=list(error.rows.items()))
        except BellmarkError as error:
            return refusal(named(str(error)))
        if problem.download is not None:
            solution.save(saved := Path(scratch, f"solution.{problem.download}"))
            return Response(saved.read_bytes(), headers={"Content-Disposition": f"attachment; filename={saved.name}"})
    columns = {name: cells[:MOST_ROWS] for name, cells in solution.columns().items() if "_at_step_" not in name}
    return Answer(
        {
            "heading": heading(solution),
            "columns": columns,
            "states": len(mdp.states),
            "terminal": mdp.named(mdp.is_terminal),
            "error_bound": solution.error_bound,
            "method": solution.method,
            "notices": list(map(named, (*mdp.notices, *solution.notices))),
        }
    )
