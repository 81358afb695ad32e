"""One contract for every game, and the rules against known counts and against OpenSpiel."""

import functools
from pathlib import Path

import numpy as np
import own_games
import pyspiel
import pytest

import bellmark as bm
from bellmark.core.native import native
from bellmark.games import machine_code
from bellmark.games.catalogue import open_game
from bellmark.games.checker import examine, observed
from bellmark.games.rules import Rules, as_bytes, ask

BUILT_IN = ["tictactoe", "connect4", "othello", "gomoku:8x8x5", "gomoku:7x4x3:exact"]
OWN = [own_games.Nim, own_games.PlainNim, own_games.ExtraTurn, own_games.Shuttle]


def random_positions(game, games, seed=0):
    rng = np.random.default_rng(seed)
    for _ in range(games):
        position = game.start()
        while position.result is None:
            yield position
            position = position.play(int(rng.choice(position.legal_moves)))
        yield position


@pytest.mark.parametrize("name", BUILT_IN + OWN)
def test_the_contract(name):
    game = bm.game(name)
    assert examine(game, 8)["random_games"] >= 1
    assert (machine_code.machine_code(game).obstacle is None) == (name is not own_games.PlainNim)
    rules = Rules.of(game)
    asked = {part: native(ask, rules, 0, rules.spare, 0, getattr(rules, part)) for part in ("mask", "planes")}
    for position in random_positions(game, 2):
        if position.result is not None:
            continue
        state, move = as_bytes(position.state), position.legal_moves[-1]
        asked["mask"](rules, machine_code.LEGAL, state, 0, rules.mask)
        asked["planes"](rules, machine_code.OBSERVE, state, 0, rules.planes)
        assert np.flatnonzero(rules.mask).tolist() == position.legal_moves
        assert (rules.planes == observed(position)).all()
        wins = [move for move in position.legal_moves if position.play(move).result == 1 - 2 * position.player]
        assert asked["mask"](rules, machine_code.WINNING, state, 0, rules.mask) == [*wins, -1][0]
        asked["mask"](rules, machine_code.PLAY, state, move, rules.mask)
        assert state.tobytes() == position.play(game.move_name(move).upper()).state.tobytes()
    assert not rules.failed[0]


def test_tic_tac_toe_counts():
    game, seen = bm.game("tictactoe"), {}

    def outcomes(position):
        if (key := position.state.tobytes()) not in seen:
            over = position.result is not None
            ends = np.array([1, -1, 0]) == position.result
            seen[key] = ends.astype(int) if over else sum(outcomes(position.play(m)) for m in position.legal_moves)
        return seen[key]

    assert outcomes(game.start()).tolist() == [131_184, 77_904, 46_080]
    assert len(seen) == 5478


@pytest.mark.parametrize(
    ("name", "counts"),
    [("connect4", [7, 49, 343, 2401, 16807, 117649, 823536]), ("othello", [4, 12, 56, 244, 1396, 8200])],
)
def test_move_sequences_by_depth(name, counts):
    level, found = [(bm.game(name).start(), 1)], []
    while True:
        found.append(sum(ways * len(position.legal_moves) for position, ways in level))
        if len(found) == len(counts):
            break
        merged = {}
        for position, ways in level:
            for after in map(position.play, position.legal_moves):
                merged[key] = after, ways + merged.get(key := after.state.tobytes(), (None, 0))[1]
        level = list(merged.values())
    assert found == counts


@pytest.mark.parametrize(
    ("ours", "theirs", "games"),
    [
        ("tictactoe", "tic_tac_toe", 100),
        ("connect4", "connect_four", 100),
        ("othello", "othello", 12),
        ("gomoku:9x9x5", "gomoku(size=9)", 30),
        ("gomoku:7x4x4", "mnk(m=7,n=4,k=4)", 60),
    ],
)
def test_random_games_beside_openspiel(ours, theirs, games):
    reference = pyspiel.load_game(theirs)
    for position in random_positions(bm.game(ours), games):
        state = state.child(position.moves[-1]) if position.moves else reference.new_initial_state()  # noqa: F821
        assert position.legal_moves == state.legal_actions()
        assert position.result == (state.returns()[0] if state.is_terminal() else None)
        assert state.is_terminal() or position.player == state.current_player()


def test_an_overline_wins_only_in_freestyle():
    moves = ["a1", "a3", "b1", "b3", "c1", "c3", "e1", "e3", "f1", "h8", "d1"]
    assert bm.game("gomoku:8x8x5").start().play(*moves).result == 1
    exact = bm.game("gomoku:8x8x5:exact").start().play(*moves)
    assert (exact.result, exact.play("d3").result) == (None, -1)


def test_names_and_pictures():
    assert str(bm.game("tictactoe").start().play("a1", "C 3")) == "   a b c\n 3 . . O\n 2 . . .\n 1 X . ."
    assert [bm.game("othello").move_name(move) for move in bm.game("othello").start().legal_moves] == [
        "d3",
        "c4",
        "f5",
        "e6",
    ]
    assert (bm.game("gomoku").move_number("h8"), bm.game("gomoku:30").move_name(29)) == (112, "ad30")
    with pytest.raises(bm.BellmarkError, match="'a1' is not legal here"):
        bm.game("tictactoe").start().play("a1", "a1")


def test_the_hints_mark_wins_and_threats():
    game = bm.game("gomoku:8x8x5")
    planes = observed(game.start().play("b1", "a8", "c1", "b8", "d1", "c8", "e1"))
    cells = functools.partial(map, game.move_name)
    assert list(cells(np.flatnonzero(planes[10]))) == ["a1", "f1"]
    assert list(cells(np.flatnonzero(planes[5]))) == ["d8", "e8"]
    assert not planes[4].any()
    overline = ["a1", "a3", "b1", "c3", "c1", "e3", "e1", "g3", "f1", "h8"]
    assert [observed(bm.game(f"gomoku:8x8x5{rule}").start().play(*overline))[4].sum() for rule in ("", ":exact")] == [
        1,
        0,
    ]


def test_a_users_own_compiled_helper_gets_bounds_checks():
    game = open_game(own_games.Overrunning, trusted=True)
    with pytest.raises(bm.BellmarkError, match="an exception in compiled code"):
        bm.player("mcts:100", game).choose(game.start())


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Stuck", "in the state [1, "),
        ("Stuck", "no move is legal"),
        ("Copying", "must change the state in place"),
        ("Meddling", "a method other than play changed the state"),
        ("Chancy", "Games of chance"),
        ("Lopsided", "its mirror image plays differently"),
        ("Raising", "The result of own_games.py:Raising raised ZeroDivisionError"),
        ("Second", "player 0 must begin"),
        ("Boolean", "result must give None, or 1, 0 or -1"),
    ],
)
def test_check_says_what_to_mend(name, message, command):
    printed = command("check", f"{own_games.FILE}:{name}")
    assert (printed.status, message in printed.out) == (2, True), printed.out
    assert message in command("arena", "random", "random", "--game", f"{own_games.FILE}:{name}").complaint


def test_check_passes_sound_games_and_says_why_one_is_slow(command):
    facts = command("check", f"{own_games.FILE}:ExtraTurn", "--json").json["facts"]
    assert (facts["extra_turns"], facts["positions_recur"], facts["compiled"]) == (True, False, True)
    assert "plain Python" in command("check", f"{own_games.FILE}:PlainNim", "--json").json["findings"][0]["text"]
    assert command("check", f"{own_games.FILE}:make", "--json").json["facts"]["observation"] == [2]
    assert command("check", "connect4", "--json").json["findings"] == []


def test_a_fault_that_only_a_search_meets_names_its_position():
    game = bm.game(own_games.RarelyStuck, stones=8)
    with pytest.raises(bm.BellmarkError, match=r"in the state \[1, 1, 7\]: no move is legal"):
        bm.player("monte-carlo:100000", game).choose(game.start())


@pytest.mark.parametrize(
    "name", ["gomoku:8x8x9", "gomoku:99", "gomoku:8by8", "gomoku:0x5x2", "chess", "CartPole-v1", 3]
)
def test_bad_names(name):
    with pytest.raises(bm.BellmarkError):
        bm.game(name)


def test_the_manuals_game_passes(command):
    page = (Path(__file__).parents[1] / "docs/own-game.md").read_text()
    Path("nim.py").write_text(page.split('title="nim.py"')[1].split("```")[0])
    assert command("check", "nim.py:Nim", "--json").json["findings"] == []


def test_a_game_that_is_already_made_takes_no_arguments():
    with pytest.raises(bm.BellmarkError, match="already made"):
        bm.game(own_games.Nim(), stones=3)


def test_a_half_turn_is_a_symmetry():
    class Diagonal:
        """Whoever takes a corner on the main diagonal wins, which no mirror keeps."""

        moves, moves_are_cells, symmetry = 6, True, "half-turn"

        def start(self):
            return np.zeros(6, np.int8)

        def player(self, state):
            return state.sum() % 2

        def legal(self, state):
            return state == 0

        def play(self, state, move):
            state[move] = 1

        def result(self, state):
            return 2 * self.player(state) - 1 if state[0] or state[5] else None

        def observe(self, state):
            return state.reshape(1, 2, 3)

    game = open_game(Diagonal, {})
    assert game.move_images.tolist() == [[0, 1, 2, 3, 4, 5], [5, 4, 3, 2, 1, 0]]
    assert examine(game, 20)["symmetries"] == 2
