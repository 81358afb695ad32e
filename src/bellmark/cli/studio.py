"""`bellmark studio`: the local web page."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from bellmark.core.errors import import_extra

PORT_HELP = "Unless given, 8765, or any free one if that is taken."


def studio(
    folder: Annotated[Path, Parameter(help="Where it finds runs, and puts new ones.")] = Path("runs"),
    /,
    *,
    port: Annotated[int | None, Parameter(help=PORT_HELP, validator=validators.Number(gte=0, lte=65535))] = None,
    browser: Annotated[bool, Parameter(help="In a terminal, open the page too.")] = True,
) -> None:
    for module in ("fastapi", "uvicorn"):
        import_extra(module, "studio")
    from bellmark.studio.server import serve

    serve(folder, port, browser)
