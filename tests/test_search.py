import functools
import pickle
import weakref

import numpy as np
import own_games
import pytest
from test_games import random_positions

import bellmark as bm
from bellmark.games.machine_code import machine_code
from bellmark.search.forest import Evaluator
from bellmark.search.player import SearchPlayer
from bellmark.search.selection import halving_visits
from bellmark.search.settings import SearchSettings
from bellmark.search.tree import NONE

METHODS = ["uct", "puct", "gumbel"]


def player_for(game, method, simulations, function=None):
    def ignorant(planes):
        return np.zeros((len(planes), game.moves)), np.zeros(len(planes))

    evaluator = None if method in ("uct", "monte-carlo") else Evaluator(function or ignorant, game.planes)
    return SearchPlayer(game, SearchSettings(method=method, simulations=simulations), evaluator, method)


@functools.cache
def tic_tac_toe():
    """Each unfinished position, with each move's exact result for the mover."""
    table = {}

    def result(position):
        if position.result is not None:
            return position.result
        sign = 1 - 2 * position.player
        if (key := position.state.tobytes()) not in table:
            table[key] = position, {move: sign * result(position.play(move)) for move in position.legal_moves}
        return sign * max(table[key][1].values())

    assert result(bm.game("tictactoe").start()) == 0
    return list(table.values())


@pytest.mark.parametrize("method", METHODS)
def test_search_agrees_with_minimax(method):
    player = player_for(bm.game("tictactoe"), method, 3000)
    for position, exact in tic_tac_toe()[:: 1 if method == "uct" else 7]:
        found = player.analyse(position)
        assert exact[found.move] == max(exact.values())
        assert found.proven == max(exact.values()) or (found.proven is None and len(position.moves) < 5)
        end = position.play(*found.line)
        assert found.proven is None or end.result == found.proven * (1 - 2 * position.player)


def test_simple_monte_carlo_gives_the_means_of_random_play():
    game = bm.game("tictactoe")
    found = player_for(game, "monte-carlo", 90_000).analyse(game.start())
    assert set(found.visits.values()) == {10_000}
    # Exactly 1/2 for the centre, 12/35 for a corner and 1/5 for an edge.
    assert [found.values[move] for move in (4, 0, 1)] == pytest.approx([1 / 2, 12 / 35, 1 / 5], abs=0.03)
    assert found.move == 4


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("definition", "stones", "move", "proven"),
    [
        (own_games.Nim, 10, 1, 1),
        (own_games.PlainNim, 7, 2, 1),
        (own_games.Nim, 8, None, -1),
        (own_games.ExtraTurn, 4, 0, 1),
    ],
)
def test_the_sign_follows_the_player_to_move(method, definition, stones, move, proven):
    game = opened(definition, stones)
    found = player_for(game, method, 2000).analyse(game.start())
    assert (found.proven, found.value) == (proven, proven)
    assert move in (None, found.move)


@functools.cache
def opened(definition, stones=10):
    return bm.game(definition, stones=stones)


@pytest.mark.parametrize("method", METHODS)
def test_a_search_of_recurring_positions_ends_and_so_does_the_game(method):
    game = opened(own_games.Shuttle)
    match = bm.arena(*(player_for(game, method, 60) for _ in range(2)), games=2, opening_moves=0)
    assert (match.draws, len(match.games[0].moves)) == (2, 30)


@pytest.mark.parametrize("method", ["puct", "gumbel"])
def test_the_only_block_is_found_whatever_the_network_says(method):
    game = bm.game("gomoku:8x8x5")
    position = game.start().play("b4", "a4", "c4", "a8", "d4", "h8", "e4")
    assert game.move_name(player_for(game, method, 4 if method == "gumbel" else 80).choose(position)) == "f4"


def test_priors_come_back_from_any_symmetry_and_values_from_the_mover():
    game = bm.game("gomoku:8x8x5")

    def beside_the_other_side(planes):
        return 3 * planes[:, :, 15], 0.25 + 0 * planes[:, 0, 3] - 0.75 * planes[:, 0, 3]

    position, player = game.start().play("b7"), player_for(game, "puct", 2, beside_the_other_side)
    hints = np.exp(3 * np.delete(game.definition.observe(position.state)[15].ravel(), 9))
    for _ in range(12):
        found = player.analyse(position)
        assert list(found.priors.values()) == pytest.approx(hints / hints.sum(), rel=1e-4)
        assert found.value == 0.5
        player.analyse(game.start().play("h1"))


def test_sequential_halving():
    assert [halving_visits(n, 16, 4) for n in range(16)] == [0] * 4 + [1] * 4 + [2, 2, 3, 3, 4, 4, 5, 5]
    assert [halving_visits(n, 3, 1) for n in range(3)] == [0, 1, 2]
    game = bm.game("connect4")
    assert sorted(player_for(game, "gumbel", 43).analyse(game.start()).visits.values()) == [2, 2, 2, 2, 6, 14, 14]


@pytest.mark.parametrize("method", ["uct", "puct"])
def test_the_tree_is_reused_and_stays_whole(method):
    game = bm.game("connect4")
    player, position, inherited = player_for(game, method, 600), game.start(), []
    while position.result is None:
        found = player.analyse(position)
        nodes, edges = found.tree.nodes[: found.tree.sizes["nodes"].item()], found.tree.edges
        assert (edges["child"][nodes["edge"][1:]] == np.arange(1, len(nodes))).all()
        assert (edges["visits"][nodes["edge"][1:]] == nodes["visits"][1:]).all()
        assert (nodes["parent"][0], nodes["waiting"].any()) == (NONE, False)
        for index in range(1, len(nodes), 37):
            state = found.tree.states[nodes["parent"][index]].copy().view(np.int16)
            game.definition.play(state, edges["move"][nodes["edge"][index]].item())
            assert state.tobytes() == found.tree.states[index].tobytes()
        inherited.append(sum(found.visits.values()) - 600)
        position = position.play(found.move)
    assert inherited[0] <= 0 < min(inherited[1:4])


def test_a_bad_evaluator_or_position_is_refused():
    game = bm.game("tictactoe")
    with pytest.raises(bm.BellmarkError, match="finite logits"):
        player_for(game, "puct", 9, lambda planes: (np.zeros((len(planes), 3)), np.zeros(len(planes)))).choose(
            game.start()
        )
    with pytest.raises(bm.BellmarkError, match="The game is over"):
        player_for(game, "uct", 9).choose(list(random_positions(game, 1))[-1])
    with pytest.raises(bm.BellmarkError, match="a position of connect4"):
        player_for(game, "uct", 9).choose(bm.game("connect4").start())


STUDENT = "bellmark/StudentMDP-v0"


@pytest.mark.parametrize("method", ["uct", "td"])
def test_planning_agrees_with_the_solver(method):
    solution = bm.solve(STUDENT, 0.9)
    for state in ("FB", "C1", "C2", "C3"):
        decision = bm.plan(STUDENT, state, 0.9, method=method, simulations=40_000)
        assert decision.action == solution.policy[solution.mdp.index(state)]
        assert decision.values[decision.action] == pytest.approx(solution.values[solution.mdp.index(state)], abs=0.15)


@pytest.mark.parametrize("method", ["uct", "td"])
def test_planning_weighs_chances_and_minimises_costs(method):
    def transitions(state):
        later = {"safe": [("pay", "end", 1, 4)], "lucky": [("pay", "end", 1, 0), ("dawdle", "end", 1, 30)]}
        start = [("bus", "safe", 1, 1), ("bike", "lucky", 0.75, 1), ("bike", "flat", 0.25, 1)]
        return {"home": start, "flat": [("mend", "end", 1, 10)], **later}.get(state)

    decision = bm.plan(
        bm.MDP.from_function(transitions, start="home", minimize=True), "home", 1, method=method, simulations=60_000
    )
    assert decision.action == "bike"
    assert decision.values["bike"] == pytest.approx(3.5, abs=0.7)


def test_simple_monte_carlo_planning_gives_the_uniform_policys_values():
    decision = bm.plan(STUDENT, "C3", 1, method="monte-carlo", simulations=100_000)
    assert decision.values == pytest.approx({"study": 10, "pub": 4.769231}, abs=0.15)
    assert set(decision.visits.values()) == {50_000}


def test_planning_in_a_learned_model_and_within_a_horizon():
    agent = bm.train("dyna-q", "FrozenLake-v1", epsilon=1, planning=0, steps=300_000)
    exact = bm.solve(agent, horizon=3)
    decision = bm.plan(agent, 14, 1, horizon=3, simulations=200_000)
    assert decision.values[decision.action] == pytest.approx(exact.values[14], abs=0.02)
    with pytest.raises(bm.BellmarkError, match="is terminal"):
        bm.plan(STUDENT, "Sleep", 1)


@pytest.mark.parametrize("method", METHODS)
def test_the_search_knows_when_a_game_is_drawn_by_length(method):
    game = opened(own_games.Short, 9)
    assert player_for(game, method, 200).analyse(game.start()).proven == 0


def test_a_player_outlives_other_games_and_may_be_pickled(monkeypatch):
    monkeypatch.setattr("bellmark.games.machine_code._compiled", lambda game: 1 / 0)  # Numba is slow to refuse.
    game = bm.game(own_games.PlainNim)
    player, code = player_for(game, "uct", 20), weakref.ref(machine_code(game))
    move = player.choose(game.start())
    for _ in range(20):
        machine_code(pickle.loads(pickle.dumps(game)))
    assert code() is machine_code(game)
    assert pickle.loads(pickle.dumps(player)).choose(game.start()) == move
    assert player.choose_many([None]) == [None]
    with pytest.raises(bm.BellmarkError, match="Give a position"):
        player.choose("a1")
