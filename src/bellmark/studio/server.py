"""The studio's application, and serving it on loopback."""

import os
import socket
import sys
import warnings
import webbrowser
from contextlib import suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.staticfiles import StaticFiles

from bellmark.core.errors import BellmarkError, Notice
from bellmark.studio import episodes, forms, lab, launching, play, runs, solving
from bellmark.studio.answers import Answer, refusal
from bellmark.studio.folder import Folder
from bellmark.studio.guard import Guard

LOOPBACK, USUAL_PORT = "127.0.0.1", 8765


def application(folder: Path) -> FastAPI:
    # FastAPI's own pages load scripts from the network.
    app = FastAPI(openapi_url=None, default_response_class=Answer)
    app.state.folder = Folder(folder)
    app.add_middleware(Guard)
    for page in (forms, lab, runs, launching, episodes, play, solving):
        app.include_router(page.router, prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))

    @app.exception_handler(BellmarkError)
    def bad_input(_: Request, error: BellmarkError) -> Response:
        return refusal(str(error))

    @app.exception_handler(RequestValidationError)
    def bad_request(_: Request, error: RequestValidationError) -> Response:
        fault = error.errors()[0]
        field = next(part for part in reversed(fault["loc"]) if isinstance(part, str))
        return refusal(f"Bad value for {field}: {fault['msg']}.")

    return app


def serve(folder: Path, port: int | None, browser: bool) -> None:
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # Environments draw their pictures off the main thread.
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    warnings.simplefilter("ignore", Notice)  # The page shows them.
    config = uvicorn.Config(application(folder), log_level="warning", timeout_graceful_shutdown=1)
    with _listen(port) as listener, suppress(KeyboardInterrupt):
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        print(f"The studio is at {address} with the runs in {folder}. Ctrl-C closes it; runs go on.", flush=True)
        if browser and sys.stdout.isatty():
            webbrowser.open(address)
        uvicorn.Server(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise BellmarkError(f"Cannot listen on port {port}: {error.strerror}. Give another --port.") from None
