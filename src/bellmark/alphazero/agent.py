"""A trained network for a game, and the players made from it."""

import functools
import os
from collections.abc import Callable
from typing import Any

from bellmark.alphazero.plain_network import plain_evaluator
from bellmark.alphazero.settings import AlphaZero
from bellmark.alphazero.strength import PURE_SEARCHES, against_pure_search
from bellmark.core.agent_file import AgentRecord
from bellmark.core.displayed import Displayed
from bellmark.core.errors import BellmarkError
from bellmark.core.files import user_path
from bellmark.core.user_code import UserCode, names_a_built_in_game
from bellmark.envs.identity import recall_arguments
from bellmark.games.catalogue import open_game
from bellmark.games.game import Game, Position
from bellmark.runs.evaluation import DEFAULT_EPISODES, Evaluation
from bellmark.runs.options import EvaluationSettings
from bellmark.search.player import Analysis, SearchPlayer
from bellmark.search.settings import SearchSettings


def check_trained_for(record: AgentRecord, game: Game) -> None:
    trained_on = record.description["game"]["name"]
    is_kin = names_a_built_in_game(trained_on) and open_game(trained_on).shares_networks_with(game)
    if trained_on != game.name and not is_kin:
        raise BellmarkError(f"These weights were trained on {trained_on}, and do not fit {game.name}.")


class GameAgent(Displayed):
    gamma = 1.0

    def __init__(self, record: AgentRecord, code: UserCode | None = None) -> None:
        description = record.description
        if code is not None:
            raise BellmarkError(f"This agent uses bellmark's own network, so {code.name} does not apply.")
        self.settings, self.steps = AlphaZero(**description["settings"]), int(description["steps"])
        self.trained_on = str(description["game"]["name"])
        self._record = record.without_run()

    def __reduce__(self) -> tuple[Any, ...]:
        """Its player's network and trees belong to this process."""
        return GameAgent, (self._record,)

    @functools.cached_property
    def _player_for(self) -> Callable[[Game, int], SearchPlayer]:
        return functools.lru_cache(maxsize=1)(lambda game, simulations: self.player(game, simulations=simulations))

    def open(self, game: Any = None, arguments: dict[str, Any] | None = None) -> Game:
        """`game`, or else its own. An agent file is data, so only a built-in game is made from its name."""
        own = self._record.description["game"]
        if game is None and not (own["built_in"] and names_a_built_in_game(self.trained_on)):
            raise BellmarkError(
                f"This agent was trained on {self.trained_on}, which an agent file cannot make by itself. Name it "
                "again with --game, or for eval --env (game= in Python)."
            )
        if isinstance(game, str | type) and not own["built_in"]:
            arguments = recall_arguments(own["arguments"], arguments or {})
        return open_game(self.trained_on if game is None else game, arguments)

    @property
    def game(self) -> Game:
        return self.open()

    def player(self, game: Any = None, name: str = "alphazero", **settings: Any) -> SearchPlayer:
        """The settings are `simulations`, `method`, `exploration` and `seed`."""
        from bellmark.alphazero.network import evaluator_of

        check_trained_for(self._record, game := self.open(game))
        return SearchPlayer(game, SearchSettings(**settings), evaluator_of(game, self.settings, self._record), name)

    def plain_player(self, game: Game, simulations: int) -> SearchPlayer:
        """For gomoku, without PyTorch."""
        check_trained_for(self._record, game)
        evaluator = plain_evaluator(game, self._record.tensors, self.settings.blocks)
        return SearchPlayer(game, SearchSettings(simulations=simulations), evaluator, "alphazero")

    def analyse(self, position: Position, simulations: int = 400) -> Analysis:
        if not isinstance(position, Position):
            raise BellmarkError("Give a position, such as agent.game.start() or one that its play returned.")
        return self._player_for(position.game, simulations).analyse(position)

    def choose(self, position: Position, simulations: int = 400) -> int:
        return self.analyse(position, simulations).move

    def evaluate(self, game: Game, settings: EvaluationSettings) -> Evaluation:
        """Its points in each game against pure search: 1, a half or 0."""
        if settings.protocol or settings.max_steps:
            raise BellmarkError("protocol and max_steps are for environments, and this agent plays a game.")
        player = self.player(game, seed=settings.seed)
        games = against_pure_search(
            player, PURE_SEARCHES[-1], settings.episodes or DEFAULT_EPISODES, settings.seed
        ).games
        points, lengths = [game.points_for(0) for game in games], [float(len(game.moves)) for game in games]
        return Evaluation(points, lengths, len(games), 0, None)

    def record(self) -> AgentRecord:
        return self._record

    def save(self, path: str | os.PathLike[str]) -> None:
        self._record.write(user_path(path))

    def __repr__(self) -> str:
        return f"<alphazero agent for {self.trained_on}: {self.steps:,} steps>"
