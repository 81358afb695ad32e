"""Frames of the finite worlds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

PAPER, INK, AGENT, FAINT = (246, 246, 246), (30, 41, 59), (37, 99, 235), (203, 213, 225)
GOOD, BAD, WIND = (134, 239, 172), (252, 165, 165), (191, 219, 254)
WIDTH, HEIGHT = 480, 160


def grid(colours: np.ndarray, places: np.ndarray, state: int) -> np.ndarray:
    """`colours` is (rows, columns, 3). `places` holds each state's row and column."""
    row, column = places[state]
    side = int(np.clip(640 // max(colours.shape[:2]), 1, 48))
    picture = colours.repeat(side, 0).repeat(side, 1)
    if side >= 8:
        picture[::side] = picture[:, ::side] = FAINT
    offsets = (np.arange(side) + 0.5) / side - 0.5
    picture[row * side :, column * side :][:side, :side][np.hypot(offsets, offsets[:, None]) < 0.36] = AGENT
    return picture


def discs(names: Sequence[Any], current: int) -> np.ndarray:
    """The states in a row, with the present one filled."""
    image, pen = _sheet()
    for index, name in enumerate(names):
        centre, here = (WIDTH * (index + 0.5) / len(names), HEIGHT / 2), index == current
        pen.circle(centre, 28, fill=AGENT if here else None, outline=INK)
        pen.text(centre, str(name), PAPER if here else INK, anchor="mm", font_size=15)
    return np.array(image)


def bars(*rows: tuple[str, float]) -> np.ndarray:
    """Up to two labelled bars, each filled to a share of its length."""
    image, pen = _sheet()
    for index, (label, share) in enumerate(rows):
        top = 16 + 70 * index
        pen.text((20, top), label, INK, font_size=18)
        pen.rectangle((20, top + 28, WIDTH - 20, top + 50), FAINT)
        if share > 0:
            pen.rectangle((20, top + 28, 20 + (WIDTH - 40) * min(share, 1), top + 50), AGENT)
    return np.array(image)


def _sheet() -> tuple[Any, Any]:
    from PIL import Image, ImageDraw

    image = Image.new("RGB", (WIDTH, HEIGHT), PAPER)
    return image, ImageDraw.Draw(image)
