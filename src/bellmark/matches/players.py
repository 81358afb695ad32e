"""What a match asks of a player, and the player who moves at random."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from bellmark.core.seeding import generator
from bellmark.games.game import Position


@dataclass(frozen=True)
class Forfeit:
    reason: str


class Player(Protocol):
    name: str

    @property
    def most_at_once(self) -> int:
        """How many games it can play side by side."""

    def choose_many(self, positions: Sequence[Position | None]) -> Sequence[int | Forfeit | None]:
        """A move for each position. A game keeps its place in the list, which is None while it is not to move."""

    def close(self) -> None: ...


class RandomPlayer:
    name, most_at_once = "random", 1_000_000

    def __init__(self, seed: int = 0) -> None:
        self._rng = generator(seed, "random player")

    def choose(self, position: Position) -> int:
        return int(self._rng.choice(position.legal_moves))

    def choose_many(self, positions: Sequence[Position | None]) -> list[int | None]:
        return [None if position is None else self.choose(position) for position in positions]

    def close(self) -> None:
        pass
