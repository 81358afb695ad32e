from pathlib import Path

import numpy as np
import own_games
import pytest
import torch
from test_resume import assert_same_run
from test_search import tic_tac_toe

import bellmark as bm
from bellmark.alphazero.learner import AlphaZeroLearner, losses
from bellmark.alphazero.network import network_of
from bellmark.alphazero.plain_network import plain_evaluator
from bellmark.alphazero.replay import Replay
from bellmark.alphazero.self_play import Finished, lambda_returns
from bellmark.games.checker import observed
from bellmark.games.rules import as_bytes
from bellmark.playing import SHIPPED
from bellmark.runs.metrics import read_metrics

TINY = {"games": 16, "channels": 8, "blocks": 1, "batch_size": 32, "threads": 1}


def test_value_targets_follow_the_mover_through_an_extra_turn():
    values, players = np.array([0.2, 0.4, -0.6]), np.array([0, 1, 1])
    assert lambda_returns(values, players, -1, 1).tolist() == [-1, 1, 1]
    assert lambda_returns(values, players, 0, 0) == pytest.approx(values)
    assert lambda_returns(values, players, -1, 0.5) == pytest.approx([0.1 - 0.15, 0.2 + 0.1, -0.3 + 0.5])


def test_the_loss_leaves_out_illegal_moves():
    logits, legal = torch.tensor([[0.0, 50, np.log(3)]]).float(), torch.tensor([[True, False, True]])
    policy, value, entropy = losses(
        logits, torch.tensor([0.5]), legal, torch.tensor([[0.5, 0, 0.5]]), torch.tensor([-1.0])
    )
    assert (policy.item(), value.item()) == pytest.approx((-np.log(3 / 16) / 2, 2.25))
    assert entropy.item() == pytest.approx(-(0.25 * np.log(0.25) + 0.75 * np.log(0.75)))


@pytest.mark.parametrize(("name", "moves", "images"), [("gomoku:8x8x5", ["b1"], 8), ("connect4", ["2"], 2)])
def test_replay_turns_the_policy_with_the_board(name, moves, images):
    game = bm.game(name)
    position, replay = game.start().play(*moves), Replay(game, 10, 200, game.planes)
    replay.add(Finished(as_bytes(position.state)[None], np.eye(game.moves)[[position.moves[0]]], np.array([0.5]), 1))
    replay.draw(np.random.default_rng(0), 1)
    batch = replay.batch
    stones, marked = batch.planes[:, :, 1].argmax(1), batch.policies.argmax(1)
    assert (stones % game.moves == marked).all()
    assert len(set(marked)) == images
    assert (batch.legal.sum(1) == len(position.legal_moves)).all()
    assert (batch.planes.sum((1, 2)) == observed(position).sum()).all()


@pytest.mark.parametrize("settings", [{}, {"preset": "classic", "simulations": 40, "channels": 32, "blocks": 1}])
def test_tic_tac_toe_is_learned_by_the_network_itself(settings):
    agent = bm.train("alphazero", "tictactoe", steps=25_000, threads=1, rating_games=0, **settings)
    player, cases = agent.player(simulations=1), tic_tac_toe()[::5]
    # With one simulation, only the network and a win in one move are left.
    blunders = [exact[player.choose(position)] < max(exact.values()) for position, exact in cases]
    # Untrained it is 21%. The default preset gives 1.3% to 2.1% over six seeds, and the CPU's rounding acts as a seed.
    assert np.mean(blunders) < (0.08 if settings else 0.04)
    assert bm.arena(agent, "mcts:3000", games=10, opening_moves=1).losses == 0


@pytest.mark.parametrize("name", ["Nim", "PlainNim", "ExtraTurn"])
def test_a_users_game_is_learned_and_named_again(name, command):
    game, flags = f"{own_games.FILE}:{name}", ["--games", 32, "--threads", 1, "--simulations", 4, "--opening-moves", 2]
    printed = command("train", "alphazero", game, "--env-arg", "stones=14", "--steps", 5000, *flags, "--out", "run")
    assert f"--game {game}" in printed.out
    assert ("plain Python" in printed.err) == (name == "PlainNim")
    assert "Name it again with --game" in command("arena", "run", "random").complaint
    player = bm.player("run", game, simulations=1)
    assert player.game.definition.stones == 14
    assert player.choose(player.game.start()) == (0 if name == "ExtraTurn" else 1)


@pytest.mark.parametrize("search", ["gumbel", "puct"])
def test_a_broken_run_ends_as_the_unbroken_one(search, monkeypatch):
    settings = TINY | {"steps": 1000, "search": search, "evaluate_every": 400, "rating_games": 4, "replay_size": 300}
    bm.train("alphazero", "connect4", out="unbroken", **settings)
    advance, calls = AlphaZeroLearner.advance, []

    def dying(learner, leg):
        calls.append(leg)
        advance(learner, leg)
        if len(calls) % 17 == 0:
            raise SystemExit

    monkeypatch.setattr(AlphaZeroLearner, "advance", dying)
    for _ in range(3):
        with pytest.raises(SystemExit):
            bm.train("alphazero", "connect4", out="broken", checkpoint_seconds=0, **settings)
    bm.train("alphazero", "connect4", out="broken", **settings)
    assert_same_run("broken", "unbroken")
    logged = {name for line in read_metrics(Path("broken")) for name in line}
    assert logged >= {
        "elo",
        "elo_against_mcts_1000",
        "policy_loss",
        "value_loss",
        "entropy",
        "length",
        "first_player_score",
    }


def test_the_commands_take_a_run_of_a_game(command):
    bm.train("alphazero", "gomoku:6x6x4", steps=1500, evaluate_every=500, rating_games=4, out="run", **TINY)
    assert len(command("eval", "run", "--episodes", 4, "--json").json["returns"]) == 4
    assert command("plot", "run").status == 0
    assert command("arena", "run", "random", "--game", "gomoku:8x8x5", "--games", 2, "--simulations", 9, "--json").json
    assert "do not fit" in command("arena", "run", "random", "--game", "connect4").complaint
    assert "plays a board game" in command("watch", "run").complaint
    assert "two-player game" in command("train", "dqn", "gomoku:6x6x4").complaint
    assert "Unknown game" in command("train", "alphazero", "CartPole-v1").complaint
    assert "alphazero's" in command("train", "sarsa", "Taxi-v4", "--from", "run").complaint
    larger = bm.train("alphazero", "gomoku:8x8x5", start_from="run", steps=1, games=1)
    assert (larger.record().tensors["stem.weight"] == bm.load("run").record().tensors["stem.weight"]).all()


def test_until_is_a_share_of_the_points_against_pure_search(command):
    words = ["train", "alphazero", "tictactoe", "--evaluate-every", 1000, "--rating-games", 0, "--threads", 1]
    assert command(*words, "--until", 0.4, "--json").json["stopped_by"] == "until"
    assert "from 0 to 1" in command(*words, "--until", 70, "--steps", 1).complaint


@pytest.mark.parametrize("game", ["connect4", "gomoku:8x8x5", "gomoku"])
def test_the_shipped_agents_are_small_and_beat_pure_search(game):
    assert all(file.stat().st_size < 2_000_000 for file in SHIPPED.iterdir())
    assert bm.arena("builtin", "mcts:2000", game=game, games=10, simulations=50).score >= 0.8


def test_the_engines_network_gives_what_the_trained_one_does():
    agent, game = bm.load(SHIPPED / "gomoku-15x15x5.safetensors"), bm.game("gomoku:9x6x5")
    planes = np.array([observed(game.start().play(*moves)).T for moves in (["c3"], ["c3", "d4", "e3", "a1"])])
    network = network_of(game, agent.settings, agent.record())
    plain = plain_evaluator(game, agent.record().tensors, agent.settings.blocks).function(planes)
    for ours, theirs in zip(plain, network(torch.tensor(planes)), strict=True):
        assert ours == pytest.approx(theirs.detach().numpy(), abs=1e-3)
