"""Making and saving a figure, with no window and no global state."""

from pathlib import Path
from typing import TYPE_CHECKING

from bellmark.core.errors import BellmarkError
from bellmark.core.files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise BellmarkError(f"{path} must end in .png, .svg or .pdf.")


def blank(width: float, height: float) -> Figure:
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), dpi=130, layout="constrained")


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as partial:
        figure.savefig(partial)
