"""Whether a run is getting stronger: short matches against its last measured self and against pure search."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from bellmark.games.game import Game
from bellmark.matches.arena import Standings, round_robin
from bellmark.matches.players import Player
from bellmark.runs.metrics import Line
from bellmark.search.player import SearchPlayer
from bellmark.search.settings import SearchSettings

if TYPE_CHECKING:
    from torch import Tensor

    from bellmark.alphazero.network import Inference

SIMULATIONS = 16
PURE_SEARCHES = (100, 1_000)
# A playout as a share of the cost of evaluating a position.
PLAYOUT_COST = 0.1


def searcher(game: Game, inference: Inference, seed: int) -> SearchPlayer:
    return SearchPlayer(game, SearchSettings(simulations=SIMULATIONS, seed=seed), inference.evaluator, "network")


def against_pure_search(
    player: SearchPlayer, simulations: int, games: int, seed: int, progress: Callable[[int], object] = lambda _: None
) -> Standings:
    opponent = SearchPlayer(
        player.game, SearchSettings(simulations=simulations, seed=seed), None, f"mcts:{simulations}"
    )
    return round_robin(player.game, [player, opponent], games, seed, progress=progress)


class Strength:
    """`elo` adds up the gains over each earlier self, from 0 for the untrained network."""

    def __init__(self, game: Game, now: Inference, earlier: Inference, games: int) -> None:
        self._game, self._now, self.earlier, self._games = game, now, earlier, games
        self.elo = 0.0

    def measure(self, weights: dict[str, Tensor], seed: int) -> tuple[Line, float]:
        """The metrics, and their cost in evaluations."""
        selves: list[Player] = [searcher(self._game, inference, seed) for inference in (self._now, self.earlier)]
        match = round_robin(self._game, selves, self._games, seed)
        self.elo += match.ratings[0].elo
        self.earlier.follow(weights)
        line, cost = {"elo": self.elo, "score_against_earlier": match.score}, 2.0 * SIMULATIONS * _moves(match)
        for simulations in PURE_SEARCHES:
            match = against_pure_search(searcher(self._game, self._now, seed), simulations, self._games, seed)
            line |= {
                f"elo_against_mcts_{simulations}": match.ratings[0].elo,
                f"score_against_mcts_{simulations}": match.score,
            }
            cost += (2 * SIMULATIONS + PLAYOUT_COST * simulations) / 2 * _moves(match)
        return line, cost


def _moves(match: Standings) -> int:
    return sum(len(game.moves) - game.opening for game in match.games)
