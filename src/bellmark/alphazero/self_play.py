"""Many games against itself, side by side, each turned into positions to learn from when it ends."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from bellmark.alphazero.settings import AlphaZero
from bellmark.core.draws import below
from bellmark.core.native import native
from bellmark.core.protocols import State
from bellmark.core.seeding import generator
from bellmark.games.game import Game
from bellmark.games.machine_code import LEGAL, OVER, PLAY
from bellmark.games.rules import Rules, as_bytes, ask, copy, raise_any_fault
from bellmark.search.forest import Evaluator, Forest, room_for
from bellmark.search.roots import Roots
from bellmark.search.selection import METHODS, Policy

Array = np.ndarray


class Finished(NamedTuple):
    """One game. The policies and values to learn are the mover's, and the result is player 0's."""

    states: Array
    policies: Array
    values: Array
    result: int


def lambda_returns(values: Array, players: Array, result: float, trace_decay: float) -> Array:
    """G = (1 - lambda) v + lambda G', from the result backward. `values` and the returns are each mover's own."""
    returns, later = np.empty(len(values)), result
    for ply, (value, sign) in reversed(list(enumerate(zip(values.tolist(), (1 - 2 * players).tolist(), strict=True)))):
        later = (1 - trace_decay) * sign * value + trace_decay * later
        returns[ply] = sign * later
    return returns


def play_each(rules: Rules, states: Array, moves: Array, statuses: Array) -> None:
    for row in range(len(states)):
        statuses[row] = ask(rules, PLAY, states[row], moves[row], rules.mask)


def open_at_random(rules: Rules, state: Array, most: int, stream: Array) -> int:
    """Plays up to `most` random moves, stopping short of one that ends the game. Returns how many."""
    wanted = below(stream, most + 1)
    for played in range(wanted):
        if not ask(rules, LEGAL, state, 0, rules.mask):
            return played
        move = below(stream, len(rules.mask))
        while not rules.mask[move]:
            move = below(stream, len(rules.mask))
        copy(state, rules.spare)
        if ask(rules, PLAY, rules.spare, move, rules.mask) > 1:
            return played
        copy(rules.spare, state)
    return wanted


class Decisions(NamedTuple):
    """For each game: the move to play, the policy and value to learn, and whose move it is."""

    moves: Array
    policies: Array
    values: Array
    players: Array


class Thinker(Protocol):
    # For the draws of native code.
    stream: Array

    def begin(self, states: Array, plies: Array, simulations: int, rng: np.random.Generator) -> Callable[[], Decisions]:
        """Gives the function that waits for the decisions."""


class Searcher:
    def __init__(self, game: Game, settings: AlphaZero, evaluator: Evaluator, games: int, seed: int) -> None:
        self._game, self._settings = game, settings
        doubt = math.nan if settings.doubt is None else settings.doubt
        search = METHODS.index(settings.search), settings.exploration, doubt, settings.look_ahead
        policy = Policy(*search, settings.candidates, settings.value_scale, settings.noise_share)
        nodes = room_for(game, settings.search, max(settings.simulations, settings.final_simulations))
        self.forest = Forest(game, policy, evaluator, games, nodes, seed)
        self.stream = self.forest.stream

    def begin(self, states: Array, plies: Array, simulations: int, rng: np.random.Generator) -> Callable[[], Decisions]:
        return lambda: self.decide(states, plies, simulations, rng)

    def decide(self, states: Array, plies: Array, simulations: int, rng: np.random.Generator) -> Decisions:
        forest, settings, noise, trees = self.forest, self._settings, self.forest.arrays.noise, np.arange(len(states))
        forest.plant(trees, states, plies)
        if settings.search == "gumbel":
            noise[:] = rng.gumbel(size=noise.shape)
        else:
            noise[:] = rng.gamma(settings.noise_concentration / self._game.moves, size=noise.shape)
        roots = forest.search(trees, simulations + 1)
        policies, (games, places) = roots.improved_policy(), np.nonzero(roots.real)
        by_move = np.zeros((len(trees), self._game.moves), np.float16)
        by_move[games, roots.edges["move"][games, places]] = policies[games, places]
        moves = roots.moves_at(self._choose(roots, policies, plies, rng))
        return Decisions(moves, by_move, roots.values(policies), roots.nodes["player"])

    def _choose(self, roots: Roots, policies: Array, plies: Array, rng: np.random.Generator) -> Array:
        """Gumbel's choice is a draw from its improved policy already."""
        if self._settings.search == "gumbel":
            return roots.best()
        with np.errstate(divide="ignore"):
            drawn = (np.log(policies) / self._settings.temperature + rng.gumbel(size=policies.shape)).argmax(axis=1)
        return np.where(plies < self._settings.sampled_moves, drawn, roots.best())


class SelfPlay:
    def __init__(self, game: Game, settings: AlphaZero, searcher: Thinker, seed: int) -> None:
        self._game, self._settings, self._rng = game, settings, generator(seed, "self-play")
        self._searcher, self._rules, self._stream = searcher, Rules.of(game), searcher.stream
        self._all, self._plies = np.arange(settings.games), np.zeros(settings.games, np.int64)
        self._states = np.tile(as_bytes(game.first_state), (settings.games, 1))
        # For each game, a row for each move so far.
        self._row = np.dtype(
            [
                ("state", np.uint8, self._states.shape[1:]),
                ("policy", np.float16, (game.moves,)),
                ("value", np.float32),
                ("player", np.int8),
            ]
        )
        self._histories = [bytearray() for _ in self._all]
        self._play = native(play_each, self._rules, self._states, self._plies, self._plies)
        self._open = native(open_at_random, self._rules, self._states[0], 0, self._stream)
        for place in self._all.tolist():
            self._begin(place)

    def think(self, simulations: int) -> None:
        self._decisions = self._searcher.begin(self._states, self._plies, simulations, self._rng)

    def move(self) -> list[Finished]:
        """After `think`, plays one move in every game. Those that end are returned, and begin again."""
        decisions, statuses = self._decisions(), np.empty_like(self._plies)
        self._remember(decisions)
        self._play(self._rules, self._states, decisions.moves, statuses)
        raise_any_fault(self._game, self._rules)
        self._plies += 1
        over = np.flatnonzero((statuses > 1) | (self._plies >= self._game.longest))
        return [
            self._finish(place, statuses.item(place) - OVER if statuses[place] > 1 else 0) for place in over.tolist()
        ]

    def state(self) -> State:
        histories = np.frombuffer(b"".join(self._histories), np.uint8), [len(rows) for rows in self._histories]
        arrays = {"states": self._states, "plies": self._plies, "stream": self._stream}
        return arrays | {"histories": list(histories), "random": self._rng.bit_generator.state}

    def load_state(self, state: State) -> None:
        self._states[:], self._plies[:], self._stream[:] = state["states"], state["plies"], state["stream"]
        joined, lengths = state["histories"]
        self._histories = [bytearray(rows.tobytes()) for rows in np.split(joined, np.cumsum(lengths)[:-1])]
        self._rng.bit_generator.state = state["random"]

    def _remember(self, decisions: Decisions) -> None:
        rows = np.zeros(len(self._all), self._row)
        rows["state"], rows["policy"], rows["value"], rows["player"] = self._states, *decisions[1:]
        for history, row in zip(self._histories, rows.view(np.uint8).reshape(len(rows), -1), strict=True):
            history += row.data

    def _finish(self, place: int, result: int) -> Finished:
        rows = np.frombuffer(self._histories[place], self._row)
        values = lambda_returns(rows["value"], rows["player"], result, self._settings.trace_decay)
        self._begin(place)
        return Finished(rows["state"], rows["policy"], values, result)

    def _begin(self, place: int) -> None:
        self._states[place], self._histories[place] = as_bytes(self._game.first_state), bytearray()
        most = min(self._settings.opening_moves, self._game.longest - 1)
        self._plies[place] = self._open(self._rules, self._states[place], most, self._stream)
