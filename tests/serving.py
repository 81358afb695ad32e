"""The studio in a process of its own, and a browser to drive it."""

import http.client
import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Error, sync_playwright

NO_BROWSER = """These tests need Chromium. Put one on the PATH, as with `apt-get install chromium`, or run
`.venv/bin/playwright install --with-deps --only-shell chromium`."""


@dataclass
class Studio:
    folder: Path
    port: int
    process: subprocess.Popen

    @property
    def address(self):
        return f"http://127.0.0.1:{self.port}/"

    def send(self, path, body=None, headers=None, **query):
        """The status and the bytes of the answer. A body that is not bytes goes as JSON."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        if body is not None and not isinstance(body, bytes):
            body, headers = json.dumps(body), {"Content-Type": "application/json", **(headers or {})}
        try:
            connection.request("GET" if body is None else "POST", f"/{path}?{urlencode(query)}", body, headers or {})
            answer = connection.getresponse()
            return answer.status, answer.read()
        finally:
            connection.close()

    def ask(self, path, body=None, **query):
        status, content = self.send(f"api/{path}", body, **query)
        assert status == 200, content
        return json.loads(content)

    def refusal(self, path, body=None, **query):
        status, content = self.send(f"api/{path}", body, **query)
        assert status == 400, content
        return json.loads(content)["error"]


@contextmanager
def serving(folder, cwd=None):
    command = [sys.executable, "-P", "-m", "bellmark", "studio", str(folder), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=cwd) as process:
        try:
            yield Studio(Path(folder), int(re.search(r":(\d+)/", process.stdout.readline())[1]), process)
        finally:
            process.kill()


@contextmanager
def chromium():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=found, args=["--disable-quic", "--disable-gpu"])
        except Error as error:
            raise RuntimeError(NO_BROWSER) from error
        yield browser
        browser.close()
