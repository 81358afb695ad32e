import io
import json
import subprocess
import sys
from pathlib import Path

import engines
import numpy as np
import own_games
import pytest

import bellmark as bm
from bellmark.matches import outside_engine
from bellmark.matches.arena import openings
from bellmark.matches.brain import Brain
from bellmark.matches.elo import ratings

SMALL = "gomoku:6x6x4"


def engine(manner):
    return f"pbrain:{sys.executable} '{engines.__file__}' {manner}"


def test_a_match_counts_for_the_first_player_named(command):
    words = ["--game", "connect4", "--games", 20, "--json"]
    result = command("arena", "mcts:3000", "random", *words, "--out", "games.jsonl").json
    assert (result["wins"], result["score"], result["forfeits"], result["distinct_games"]) == (20, 1, 0, 20)
    assert [result["players"][0][side]["wins"] for side in ("first", "second")] == [10, 10]
    assert command("arena", "random", "mcts:3000", *words).json["losses"] == 20
    assert command("arena", "mcts:3000", "random", *words).json == result
    games = [json.loads(line) for line in Path("games.jsonl").read_text().splitlines()]
    for one, other in zip(games[::2], games[1::2], strict=True):
        assert one["players"] == other["players"][::-1]
        assert one["moves"][: one["opening"]] == other["moves"][: other["opening"]]
        assert bm.game("connect4").start().play(*one["moves"]).result == one["result"]


def test_draws_are_half_a_point():
    match = bm.arena("mcts:3000", "mcts:3000", game="tictactoe", games=5, opening_moves=1)
    assert (match.draws, match.score, match.ratings[0].elo) == (5, 0.5, 0)


@pytest.mark.parametrize(
    ("name", "count", "different"), [("connect4", 200, 200), ("gomoku", 50, 50), (own_games.Nim, 40, 6)]
)
def test_openings_differ_where_they_can(name, count, different):
    found = openings(bm.game(name), count, seed=1)
    assert len(found) == count
    assert len({position.state.tobytes() for position in found}) >= different
    assert all(position.result is None for position in found)


def test_elo():
    assert ratings(np.array([[0, 999.5], [99.5, 0]]))[0] == pytest.approx((400, 364.3, 435.7), abs=0.1)
    strengths = np.array([300, -100, 0])
    expected = 1 / (1 + 10 ** ((strengths[None] - strengths[:, None]) / 400))
    assert [rating.elo for rating in ratings(1e6 * expected * (1 - np.eye(3)))] == pytest.approx(strengths, abs=0.01)


def test_a_round_robin_orders_its_players(command):
    players = command("arena", "mcts:1000", "monte-carlo:30", "random", "--game", SMALL, "--games", 30, "--json").json[
        "players"
    ]
    assert players[0]["elo_interval"][0] > players[1]["elo"] > players[2]["elo"] == 0
    assert sum(player["wins"] + player["draws"] / 2 for player in players) == 90


def test_sgf():
    class Named:
        name, most_at_once = "a]b\\", 9

        def choose_many(self, positions):
            return [position and position.legal_moves[0] for position in positions]

    bm.arena(Named(), Named(), game="gomoku:4x3x2", games=1, opening_moves=0, out="game.sgf")
    expected = r"(;FF[4]GM[4]CA[UTF-8]SZ[4:3]PB[a\]b\\]PW[a\]b\\]RU[gomoku:4x3x2]RE[B+];B[aa];W[ba];B[ca];W[da];B[ab])"
    assert Path("game.sgf").read_text() == expected + "\n"


@pytest.mark.parametrize(
    ("manner", "reason"),
    [
        ("polite", None),
        ("hang", "did not answer"),
        ("crash", "crashed"),
        ("taken", "not a legal"),
        ("outside", "not a legal"),
    ],
)
def test_an_engine_forfeits_only_the_game_in_which_it_fails(manner, reason, command, monkeypatch):
    monkeypatch.setattr(outside_engine, "SECONDS_OF_GRACE", 3)
    monkeypatch.setattr(outside_engine.machine, "cores", lambda: 1)
    result = command(
        "arena", engine(manner), "random", "--game", SMALL, "--games", 6, "--move-seconds", 0, "--json"
    ).json
    assert (result["games"], result["forfeits"]) == (6, int(bool(reason)))
    assert all(reason in text for text in result["forfeit_reasons"])
    assert result["losses"] >= result["forfeits"]
    assert result["wins"] >= 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["pbrain:./absent", "random", "--game", SMALL], "did not start: it could not be run"),
        ([engine("fussy"), "random", "--game", SMALL], "ERROR too small"),
        ([f"pbrain:{sys.executable} -c pass", "random", "--game", SMALL], "crashed or quit"),
        (["pbrain:", "random", "--game", SMALL], "and then a command"),
        ([engine("polite"), "random", "--game", "connect4"], "plays gomoku"),
        (["random", "--game", SMALL], "at least two"),
        (["random", "random"], "--game"),
        (["mcts:0", "random", "--game", SMALL], "simulations"),
        (["mcts:many", "random", "--game", SMALL], "simulations"),
        (["randm", "random", "--game", SMALL], "There is no player randm"),
        (["builtin", "random", "--game", "othello"], "No trained agent"),
        (["random", "random", "--game", "connect4", "--out", "a.sgf"], "must end in .jsonl"),
    ],
)
def test_bad_matches(words, message, command):
    assert message in command("arena", *words).complaint


def test_play_with_mistakes_undo_and_hints(command, monkeypatch):
    typed = ["undo", "z9", "", "B2", "b2", "undo", "hint", "a1", *["a2", "a3", "b1", "b3", "c1", "c2", "c3"] * 2]
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(typed) + "\n"))
    printed = command("play", "mcts:5000", "--game", "tictactoe", "--out", "game.sgf", "--json")
    assert printed.json["moves"][:2] == ["a1", "b2"]
    assert printed.json["result"] == -1
    for words in ("nothing to undo", "'z9' is no move", "'b2' is not legal here", "Try "):
        assert words in printed.err
    assert "RE[W+];B[ac];W[bb]" in Path("game.sgf").read_text()


def test_play_works_at_once_and_ends_with_its_input(command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO(""))
    printed = command("play", "--second")
    assert (printed.status, "builtin plays" in printed.out, "left unfinished" in printed.out) == (0, True, True)


def replies(*lines, memory=10**6):
    def open_player(columns, rows, exact):
        return bm.player("builtin", f"gomoku:{columns}x{rows}x5" + ":exact" * exact, simulations=200)

    return list(Brain(open_player, lambda: memory).serve(iter(lines)))


def test_the_protocol():
    four = [f"{x},2,2" for x in (4, 2, 1, 3)]
    opening = ["ABOUT", "BEGIN", "INFO folder C:\\x y", "START 8", "board", *four, "0,2,1", "7,7,1", "", "DONE"]
    later = "TURN 5,2;TURN 8,0;TURN x;TAKEBACK 5,2;TAKEBACK 5,2;YXSTOP;RESTART;TURN 5,2;END;ABOUT"
    about, early, ok, block, *rest = replies(*opening, *later.split(";"))
    assert (about[:16], early[:5], ok, block) == ('name="bellmark",', "ERROR", "OK", "5,2")
    assert [reply.split()[0] for reply in rest[:-1]] == ["ERROR", "ERROR", "ERROR", "OK", "ERROR", "UNKNOWN", "OK"]
    assert rest[-1] in {f"{x},{y}" for x in range(8) for y in range(8)} - {"5,2"}


def test_rules_and_limits():
    overline = ["BOARD", *(f"{x},0,1" for x in (0, 1, 2, 4, 5)), *(f"{x},7,2" for x in range(4)), "7,3,2", "DONE"]
    assert replies("START 8", *overline, "INFO rule 1", *overline) == ["OK", "3,0", "4,7"]
    assert replies("INFO rule 4", "START 8", "BEGIN")[1].startswith("ERROR rule 4")
    assert replies("START 8", "INFO max_memory 5", "BEGIN")[1].startswith("ERROR max_memory")
    assert [reply[:5] for reply in replies("START 3", "START -1", "START 9999")] == ["ERROR"] * 3
    threat = ["BOARD", *(f"{x},7,2" for x in range(4)), "DONE"]
    for hurry in ("INFO timeout_turn 0", "INFO time_left -40"):
        assert replies(hurry, "START 8", *threat) == ["OK", "4,7"]


def test_our_engine_plays_a_match_through_our_manager():
    brain = Path(sys.executable).with_name("pbrain-bellmark")
    match = bm.arena(f"pbrain:{brain}", "mcts:200", game="gomoku", games=2, move_seconds=0.1)
    assert (match.wins, match.forfeits) == (2, 0)
    assert subprocess.run([brain, "absent"], capture_output=True).returncode == 2


def test_each_move_is_given_no_more_than_the_clocks_allow():
    class Timed:
        game, allowed = bm.game("gomoku"), []

        def choose(self, position, seconds):
            self.allowed.append(seconds)
            return position.legal_moves[0]

    lines = "START 15;INFO timeout_turn 1000;BEGIN;INFO time_left 2000;TURN 9,9;INFO timeout_match 10000;RESTART;BEGIN"
    list(
        Brain(lambda *_: Timed(), int).serve(iter(f"{lines};INFO timeout_match 0;INFO time_left 0;TURN 9,9".split(";")))
    )
    for allowed, limit in zip(Timed.allowed, (1, 0.1, 0.5, 1), strict=True):
        assert 0.8 * limit - 0.3 < allowed <= 0.8 * limit


def test_records_that_cannot_be_written_are_refused_first(command):
    Path("file").touch()
    assert (
        "Cannot write" in command("arena", "pbrain:absent", "random", "--game", SMALL, "--out", "file/a.sgf").complaint
    )
