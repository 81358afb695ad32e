"""JSON for the page."""

import json
import math
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict
from starlette.responses import JSONResponse


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Answer(JSONResponse):
    def render(self, content: Any) -> bytes:
        return encode(content)


def encode(content: Any) -> bytes:
    """Arrays become lists, and a number that is not finite becomes null, since JSON has none."""
    return json.dumps(_plain(content), separators=(",", ":")).encode()


def refusal(message: str, status: int = 400, **more: Any) -> Answer:
    return Answer({"error": message, **more}, status)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return (np.where(np.isfinite(value), value, None) if value.dtype.kind == "f" else value).tolist()  # type: ignore[call-overload]
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(part) for part in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
