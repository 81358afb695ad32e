"""Someone else's gomoku engine as a player, through the Gomocup protocol."""

import os
import queue
import re
import shlex
import signal
import subprocess
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from bellmark.core import machine
from bellmark.core.errors import BellmarkError
from bellmark.games.game import Game, Position
from bellmark.matches.players import Forfeit

SECONDS_TO_START, SECONDS_OF_GRACE = 60, 5
LONGEST_LINE, MOST_UNREAD_LINES = 10_000, 1_000


class Silence(Exception):
    """The engine gave no answer. The message says why, as in "crashed"."""


class Process:
    """One running engine."""

    def __init__(self, words: list[str], game: Game, move_seconds: float) -> None:
        try:
            self._process = subprocess.Popen(
                words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise Silence(f"could not be run ({getattr(error, 'strerror', None) or error})") from None
        self._game = game
        self._answers: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        # Both in threads, since an engine that hangs may neither write nor read.
        threading.Thread(target=self._read, daemon=True).start()
        threading.Thread(target=self._write, daemon=True).start()
        start = f"START {game.columns}" if game.columns == game.rows else f"RECTSTART {game.columns},{game.rows}"
        try:
            if (answer := self._ask([start], SECONDS_TO_START)).upper() != "OK":
                raise Silence(f"answered {start} with {answer!r:.100}")
        except BaseException:
            self.close()
            raise
        rule = int(game.name.endswith("exact"))
        self._send([f"INFO timeout_turn {round(1000 * move_seconds)}", "INFO timeout_match 0", f"INFO rule {rule}"])

    def choose(self, position: Position, seconds: float) -> int:
        """It is sent the whole board each time, in playing order, so one process can serve many games."""
        columns, count = self._game.columns, len(position.moves)
        stones = [
            f"{move % columns},{move // columns},{1 + (count - ply) % 2}" for ply, move in enumerate(position.moves)
        ]
        answer = self._ask(["BOARD", *stones, "DONE"], seconds)
        cell = re.fullmatch(r"(\d{1,9})\s*,\s*(\d{1,9})", answer, re.ASCII)
        if cell is None or int(cell[1]) >= columns or int(cell[2]) * columns + int(cell[1]) not in position.legal_moves:
            raise Silence(f"answered {answer!r:.100}, which is not a legal move")
        return int(cell[2]) * columns + int(cell[1])

    def close(self) -> None:
        self._send(["END"])
        self._requests.put(b"")
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        if os.name == "posix":  # With whatever it has started.
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()

    def _send(self, lines: list[str]) -> None:
        self._requests.put("".join(f"{line}\r\n" for line in lines).encode())

    def _ask(self, lines: list[str], seconds: float) -> str:
        self._send(lines)
        try:
            answer = self._answers.get(timeout=seconds)
        except queue.Empty:
            if self._process.poll() is None:
                raise Silence(f"did not answer within {seconds:g} s") from None
            answer = None
        if answer is None:
            raise Silence("crashed or quit")
        return answer

    def _read(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as pipe:
            while (line := pipe.readline(LONGEST_LINE)) and self._answers.qsize() < MOST_UNREAD_LINES:
                text = line.decode(errors="replace").strip()
                # An engine may complain of an INFO key, which needs no answer.
                if text and not text.upper().startswith(("MESSAGE", "DEBUG", "UNKNOWN INFO")):
                    self._answers.put(text)
        self._answers.put(None)

    def _write(self) -> None:
        assert self._process.stdin is not None
        with suppress(OSError), self._process.stdin as pipe:
            while request := self._requests.get():
                pipe.write(request)
                pipe.flush()


class OutsideEngine:
    """A process for each core. One that hangs, crashes or moves illegally forfeits that game, and is replaced."""

    most_at_once = 1_000_000

    def __init__(self, command: str, game: Game, move_seconds: float) -> None:
        self.name, self._game, self._move_seconds = f"pbrain:{command}", game, move_seconds
        if not game.is_gomoku:
            raise BellmarkError(f"A Gomocup engine plays gomoku, and not {game.name}.")
        try:
            self._words = [command] if os.path.isfile(command) else shlex.split(command, posix=os.name == "posix")  # noqa: PTH113
            self._words[0] = os.path.expanduser(self._words[0])  # noqa: PTH111
            if os.path.isfile(self._words[0]):  # noqa: PTH113
                self._words[0] = os.path.abspath(self._words[0])  # noqa: PTH100
            self._processes: list[Process | None] = [self._start(), *[None] * (machine.cores() - 1)]
        except ValueError, IndexError:
            raise BellmarkError(
                f"{self.name!r:.100} must be pbrain: and then a command, with its quotes closed."
            ) from None
        except Silence as silence:
            raise BellmarkError(f"The engine {command} did not start: it {silence}.") from None
        self._threads, self._closed = ThreadPoolExecutor(len(self._processes)), False

    def choose(self, position: Position) -> int:
        (move,) = self.choose_many([position])
        if not isinstance(move, int):
            raise BellmarkError(f"{self.name} {move and move.reason}.")
        return move

    def choose_many(self, positions: Sequence[Position | None]) -> list[int | Forfeit | None]:
        moves: list[int | Forfeit | None] = [None] * len(positions)
        waiting = iter([(place, position) for place, position in enumerate(positions) if position is not None])

        def work(worker: int) -> None:
            for place, position in waiting:
                if not self._closed:
                    moves[place] = self._move(worker, position)

        list(self._threads.map(work, range(len(self._processes))))
        return moves

    def close(self) -> None:
        self._closed = True
        for process in filter(None, self._processes):
            process.close()
        self._threads.shutdown()

    def _start(self) -> Process:
        return Process(self._words, self._game, self._move_seconds)

    def _move(self, worker: int, position: Position) -> int | Forfeit:
        try:
            process = self._processes[worker] = self._processes[worker] or self._start()
            return process.choose(position, self._move_seconds + SECONDS_OF_GRACE)
        except Silence as silence:
            if (failed := self._processes[worker]) is not None:
                self._processes[worker] = None
                failed.close()
            return Forfeit(str(silence))
