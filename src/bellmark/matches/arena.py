"""Matches and round robins, from seeded openings that are each played in both colours."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.core.seeding import generator
from bellmark.games.game import Game, Position
from bellmark.matches.elo import Rating, ratings
from bellmark.matches.players import Forfeit, Player

LEAST_PLIES, MOST_PLIES, TRIES_FOR_EACH_OPENING = 2, 12, 3


@dataclass(frozen=True)
class Played:
    # The places, in the list of players, of the one who began and of the other.
    sides: tuple[int, int]
    moves: tuple[int, ...]
    # How many of the moves were the opening's.
    opening: int
    # 1, 0 or -1, for the one who began; or None, if a person left the game.
    result: int | None
    forfeit: str | None = None

    def outcome_for(self, player: int) -> int:
        return (self.result or 0) * (1 if self.sides[0] == player else -1)

    def points_for(self, player: int) -> float:
        return (1 + self.outcome_for(player)) / 2


@dataclass(frozen=True)
class Standings:
    """`wins`, `draws`, `losses` and `score` are the first player's."""

    game: Game
    names: list[str]
    games: list[Played]

    def tally(self, player: int = 0, side: int | None = None) -> dict[str, Any]:
        """Of all the player's games, or of those in which it moved first (`side` 0) or second."""
        own = [game for game in self.games if player in (game.sides if side is None else [game.sides[side]])]
        wins, draws, losses = (sum(game.outcome_for(player) == result for game in own) for result in (1, 0, -1))
        return {"wins": wins, "draws": draws, "losses": losses, "score": (wins + draws / 2) / len(own) if own else None}

    wins = property(lambda self: self.tally()["wins"])
    draws = property(lambda self: self.tally()["draws"])
    losses = property(lambda self: self.tally()["losses"])
    score = property(lambda self: self.tally()["score"])

    @property
    def forfeits(self) -> int:
        return sum(game.forfeit is not None for game in self.games)

    @property
    def distinct_games(self) -> int:
        return len({game.moves for game in self.games})

    @property
    def ratings(self) -> list[Rating]:
        """Elo, with the last player at 0."""
        points = np.zeros((len(self.names),) * 2)
        for game in self.games:
            points[game.sides] += game.points_for(game.sides[0])
            points[game.sides[::-1]] += game.points_for(game.sides[1])
        return ratings(points)

    def to_json(self) -> dict[str, Any]:
        players = [
            {"name": name, **self.tally(place), "first": self.tally(place, 0), "second": self.tally(place, 1)}
            | {"elo": rating.elo, "elo_interval": [rating.low, rating.high]}
            for place, (name, rating) in enumerate(zip(self.names, self.ratings, strict=True))
        ]
        counts = {"games": len(self.games), "forfeits": self.forfeits, "distinct_games": self.distinct_games}
        reasons = [game.forfeit for game in self.games if game.forfeit]
        return {"game": self.game.name, **self.tally(), **counts, "players": players, "forfeit_reasons": reasons}


def openings(game: Game, count: int, seed: int, plies: int | None = None) -> list[Position]:
    """Unfinished positions after random moves. Unless given, as few moves as make `count` different ones."""
    rng = generator(seed, "openings")
    found: dict[bytes, Position] = {}
    for length in range(LEAST_PLIES, MOST_PLIES + 1) if plies is None else [plies]:
        longer: dict[bytes, Position] = {}
        for _ in range(TRIES_FOR_EACH_OPENING * count + 20):
            position = game.start()
            while len(position.moves) < length and position.result is None:
                position = position.play(int(rng.choice(position.legal_moves)))
            if position.result is None and len(longer) < count:
                longer.setdefault(position.state.tobytes(), position)
            if len(longer) == count:
                return list(longer.values())
        if not longer:
            break
        found = max(found, longer, key=len)
    if not found and plies is not None:
        raise BellmarkError(f"Random games of {game.name} are over within {plies} moves. Lower opening_moves.")
    return list(itertools.islice(itertools.cycle(list(found.values()) or [game.start()]), count))


def round_robin(
    game: Game,
    players: Sequence[Player],
    games: int,
    seed: int,
    plies: int | None = None,
    progress: Callable[[int], object] = lambda _: None,
) -> Standings:
    """Each pair plays `games`. `progress` is told how many have ended, after every move."""
    starts, played = openings(game, (games + 1) // 2, seed, plies), list[Played]()

    def told(over: int) -> None:
        progress(len(played) + over)

    for pair in itertools.combinations(range(len(players)), 2):
        fixtures = [(start, sides) for start in starts for sides in (pair, pair[::-1])][:games]
        waves = -(-games // min(players[place].most_at_once for place in pair))
        size = -(-games // waves)
        for first in range(0, games, size):
            played.extend(_play_side_by_side(players, fixtures[first : first + size], told))
    return Standings(game, [player.name for player in players], played)


def _play_side_by_side(
    players: Sequence[Player], fixtures: list[tuple[Position, Any]], progress: Callable[[int], object]
) -> list[Played]:
    positions = [start for start, _ in fixtures]
    ended: dict[int, Played] = {}
    for mover in itertools.cycle(fixtures[0][1]):
        waiting = [
            position if place not in ended and fixtures[place][1][position.player] == mover else None
            for place, position in enumerate(positions)
        ]
        if not any(waiting):
            continue
        for place, move in enumerate(players[mover].choose_many(waiting)):
            (start, sides), before = fixtures[place], positions[place]
            if isinstance(move, Forfeit):
                reason = f"{players[mover].name} {move.reason}"
                ended[place] = Played(sides, before.moves, len(start.moves), 2 * before.player - 1, reason)
            elif move is not None:
                after = positions[place] = before.play(move)
                if after.result is not None:
                    ended[place] = Played(sides, after.moves, len(start.moves), after.result)
        progress(len(ended))
        if len(ended) == len(fixtures):
            break
    return [ended[place] for place in range(len(fixtures))]
