"""One game between a person at the terminal and a player."""

import sys
from dataclasses import dataclass
from typing import Any, TextIO

from bellmark.cli.output import waiting
from bellmark.core.errors import BellmarkError
from bellmark.games.game import Game, Position
from bellmark.search.player import SearchPlayer, announce

HINTS, LINE = 3, 8


@dataclass(frozen=True)
class Table:
    game: Game
    opponent: Any
    adviser: SearchPlayer
    # The person's: 0 to begin, or 1.
    side: int
    screen: TextIO

    def play(self) -> Position:
        position, earlier = self.game.start(), list[Position]()
        announce(self.game, self._say)
        mark = f"You are {'XO'[self.side]}. " if self.game.spec else ""
        self._say(f"{mark}Type a move, such as {self.game.move_name(position.legal_moves[0])}; or undo, hint or quit.")
        while position.result is None:
            if position.player != self.side:
                with waiting("Thinking"):
                    move = self.opponent.choose(position)
                self._say(f"{self.opponent.name} plays {self.game.move_name(move)}.")
                position = position.play(move)
            elif (after := self._turn(position, earlier)) is None:
                return position
            else:
                position = after
        self._say(f"\n{position}\n")
        return position

    def _turn(self, position: Position, earlier: list[Position]) -> Position | None:
        self._say(f"\n{position}\n")
        while True:
            print("Your move: ", end="", file=self.screen, flush=True)
            try:
                line = sys.stdin.readline()
            except UnicodeError:
                line = "?"
            word = line.strip().lower()
            if self.game.move_number(word) is None:
                if not line or word in ("quit", "q", "exit"):
                    self._say("")
                    return None
                if word in ("undo", "u") and earlier:
                    return earlier.pop()
                if word in ("undo", "u", "hint", "h", "?"):
                    self._say("There is nothing to undo." if word[0] == "u" else self._hint(position))
                    continue
            try:
                after = position.play(word)
            except BellmarkError as error:
                if self.game.move_number(word) in position.legal_moves:
                    raise
                self._say(str(error))
            else:
                earlier.append(position)
                return after

    def _hint(self, position: Position) -> str:
        with waiting("Thinking"):
            found, name = self.adviser.analyse(position), self.game.move_name
        moves = sorted(found.visits, key=lambda move: (move != found.move, -found.visits[move]))[:HINTS]
        scores = ", ".join(
            f"{name(move)} ({(1 + found.values[move]) / 2:.0%})"
            for move in moves
            if found.visits[move] or move == found.move
        )
        verdict = {1: " You can force a win.", 0: " Best play draws.", -1: " Best play beats you.", None: ""}[
            found.proven
        ]
        return f"Try {scores}. Expected: {' '.join(map(name, found.line[:LINE]))}.{verdict}"

    def _say(self, text: str) -> None:
        print(text, file=self.screen, flush=True)
