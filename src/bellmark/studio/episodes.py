"""An agent playing one episode, sent picture by picture with the numbers behind each action."""

import asyncio
import base64
import io
from collections.abc import AsyncIterator, Generator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import APIRouter
from PIL import Image
from pydantic import NonNegativeInt
from starlette.responses import StreamingResponse

from bellmark.core.agent_file import AgentRecord
from bellmark.core.errors import BellmarkError
from bellmark.core.files import reading
from bellmark.envs.identity import recall_arguments
from bellmark.given import load_agent
from bellmark.reports import clips
from bellmark.reports.reasons import reasons_for
from bellmark.runs.folder import agent_path
from bellmark.studio import fileless
from bellmark.studio.answers import Question, encode
from bellmark.studio.folder import TheFolder

router = APIRouter()
MOST_STEPS = 3_000


class Episode(Question):
    name: str
    seed: NonNegativeInt = 0


@router.post("/episode")
def episode(folder: TheFolder, asked: Episode) -> StreamingResponse:
    check_agent(run := folder.run(asked.name))
    return StreamingResponse(_on_one_thread(_lines(load_agent(run), asked.seed)), media_type="application/x-ndjson")


def check_agent(run: Path) -> None:
    """Before its environment is made."""
    description = AgentRecord.describe(file := agent_path(run))
    with reading(file):
        if "game" not in description:
            place = description["environment"]
            if place["id"] is None or description["network"] is not None:
                raise BellmarkError(f"This agent needs your own code. {fileless.ELSEWHERE}")
            fileless.check_env(place["id"], recall_arguments(place["arguments"], {}))


def _lines(agent: Any, seed: int) -> Generator[dict[str, Any]]:
    try:
        with clips.perform(agent, None, {}, 1, seed, MOST_STEPS) as performance:
            for picture in performance:
                reasons = performance.decision and reasons_for(agent, performance.env, *performance.decision)._asdict()
                facts = {"fps": performance.fps, "return": performance.returns[-1], "cut": performance.cut_short > 0}
                yield facts | {"picture": _jpeg(picture), "reasons": reasons}
    except BellmarkError as error:
        yield {"error": str(error)}


def _jpeg(picture: np.ndarray) -> str:
    Image.fromarray(picture).save(file := io.BytesIO(), "jpeg", quality=88)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


async def _on_one_thread(lines: Generator[dict[str, Any]]) -> AsyncIterator[bytes]:
    """An OpenGL context, as MuJoCo draws with, belongs to the thread that made it."""
    thread = ThreadPoolExecutor(1)
    try:
        while (line := await asyncio.wrap_future(thread.submit(next, lines, None))) is not None:
            yield encode(line) + b"\n"
    finally:
        thread.submit(lines.close)
        thread.shutdown(wait=False)
