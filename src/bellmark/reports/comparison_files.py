"""Saving a comparison: as one self-contained page, as a picture, or as a table."""

import base64
import io
from importlib import resources
from pathlib import Path

from bellmark.core.errors import BellmarkError
from bellmark.core.files import write_bytes
from bellmark.experiments.comparison import Comparison, Panel
from bellmark.reports import comparison_tables as tables
from bellmark.reports import figures

SUFFIXES = (".html", ".png", ".svg", ".pdf", ".csv")


def checked(path: Path) -> Path:
    if path.suffix.lower() not in SUFFIXES:
        raise BellmarkError(f"{path} must end in {', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}.")
    return path


def write(comparison: Comparison, path: Path) -> None:
    if path.suffix.lower() == ".csv":
        from bellmark.tables import writer

        writer.write(path, tables.columns(comparison))
    elif path.suffix.lower() == ".html":
        write_bytes(path, page(comparison).encode(errors="replace"))
    else:
        from bellmark.reports.comparison_figures import figure_of

        figures.save(figure_of(comparison, comparison.sections), path)


def page(comparison: Comparison) -> str:
    import jinja2

    from bellmark.reports.comparison_figures import figure_of

    def picture(panel: Panel) -> str:
        figure_of(comparison, [panel]).savefig(drawing := io.BytesIO(), format="svg", metadata={"Date": None})
        return base64.b64encode(drawing.getvalue()).decode()

    text = resources.files("bellmark.reports").joinpath("comparison.html").read_text("utf-8")
    template = jinja2.Template(text, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return template.render(comparison=comparison, tables=tables, picture=picture)
