"""Search and AlphaZero, against outside opponents, exact solutions, OpenSpiel and mctx."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyspiel
import torch

import bellmark as bm
from bellmark.alphazero.agent import GameAgent
from bellmark.alphazero.network import Inference, Network
from bellmark.alphazero.self_play import Searcher, SelfPlay
from bellmark.core.agent_file import AgentRecord
from benchmarks.harness import bellmark, peer, row, trained

SEEDS = range(3)
# The command of a Gomocup engine that plays junxiaosong/AlphaZero_Gomoku's networks, and Pascal Pons' test sets.
REFERENCE, SOLVED = os.environ.get("BELLMARK_REFERENCE"), os.environ.get("BELLMARK_CONNECT4")
SPIEL_GAMES = {"gomoku:8x8x5": "gomoku(size=8)", "gomoku:15x15x5": "gomoku(size=15)", "connect4": "connect_four"}
PLAYOUTS = 20_000


def self_played(game, minutes, seed):
    with trained(game, "--steps", 300, "--seed", 99, algorithm="alphazero"):  # Warms the caches.
        pass
    return trained(game, "--minutes", minutes, "--seed", seed, algorithm="alphazero")


def against_the_reference(game, minutes):
    if REFERENCE is None:
        print("  Skipped: set BELLMARK_REFERENCE to the reference engine's command.")
        return
    scores = []
    for seed in SEEDS:
        with self_played(game, minutes, seed) as run:
            match = bellmark("arena", run["out"], f"pbrain:{REFERENCE}", "--seed", seed, "--move-seconds", 30)
        sides = {side: match["players"][0][side] for side in ("first", "second")}
        print(
            f"  seed {seed}: {run['steps']:,} steps, {run['wall']:.0f} s, {match['forfeits']} forfeits, {sides}",
            flush=True,
        )
        scores.append(100 * match["score"] if not match["forfeits"] else 0)
    row("score", scores, "%")


def gomoku():
    """8x8x5 after 5 minutes, 100 games against the reference at 400 simulations each. Target: 70%."""
    against_the_reference("gomoku:8x8x5", 5)


def gomoku_half():
    """The same after 150 s. Target: 70%."""
    against_the_reference("gomoku:8x8x5", 2.5)


def small():
    """6x6x4 after 1 minute, the same. Target: 50%."""
    against_the_reference("gomoku:6x6x4", 1)


class SpielSearch:
    name, most_at_once = "OpenSpiel", 1_000

    def __init__(self, game, seed):
        self._game = pyspiel.load_game(SPIEL_GAMES[game])
        self._bot = pyspiel.MCTSBot(
            self._game, pyspiel.RandomRolloutEvaluator(1, seed), 1.4, PLAYOUTS, 4_000, True, seed, False
        )

    def choose(self, position):
        state = self._game.new_initial_state()
        for move in position.moves:
            state.apply_action(move)
        return self._bot.step(state)

    def choose_many(self, positions):
        return [position and self.choose(position) for position in positions]


def large():
    """15x15 after 60 minutes, at 400 simulations. Targets: 95% against OpenSpiel, and against itself untrained."""
    with self_played("gomoku:15x15x5", 60, 0) as run:
        agent = bm.load(run["out"])
    fresh = {name: tensor.numpy() for name, tensor in Network(agent.game, agent.settings).state_dict().items()}
    untrained = GameAgent(AgentRecord(agent.record().description, fresh))
    for name, opponent in (("OpenSpiel with 20,000", SpielSearch(agent.game.name, 0)), ("untrained", untrained)):
        print(f"  {run['steps']:,} steps, against {name}: {bm.arena(agent, opponent).tally()}", flush=True)


def blunders(agent):
    """For each test set, the share of the positions not already lost in which its move worsens the result."""
    shares = {}
    for name in ("Test_L3_R1", "Test_L1_R1", "Test_L2_R2", "Test_L1_R3"):
        cases = [line.split() for line in Path(SOLVED, name).read_text().splitlines()]
        cases = [(moves, np.sign(int(score))) for moves, score in cases if int(score) >= 0]
        chosen = agent.player().choose_many([agent.game.start().play(*moves) for moves, _ in cases])
        after = peer("connect4.py", *(f"{moves}{move + 1}" for (moves, _), move in zip(cases, chosen, strict=True)))
        worse = [got < best for got, (_, best) in zip(after["results"], cases, strict=True)]
        shares[name] = 100 * float(np.mean(worse))
    return shares


def connect4():
    """Blunders after 15 minutes, at 400 simulations. Targets: under 1% in the first two sets, and 10% in the others."""
    if SOLVED is None:
        print("  Skipped: set BELLMARK_CONNECT4 to the folder of Pascal Pons' test sets.")
        return
    results = []
    for seed in SEEDS:
        with self_played("connect4", 15, seed) as run:
            results.append(blunders(bm.load(run["out"])))
    for name in results[0]:
        row(name, [shares[name] for shares in results], "%")


def tictactoe():
    """After 10 seconds: the positions, not already lost, in which its move loses. Target: none."""
    exact = {}

    def result(position):
        if position.result is not None:
            return position.result
        if (key := position.state.tobytes()) not in exact:
            best = max if position.player == 0 else min
            exact[key] = position, best(result(position.play(move)) for move in position.legal_moves)
        return exact[key][1]

    result(bm.game("tictactoe").start())
    alive = [position for position, value in exact.values() if value != 2 * position.player - 1]
    for seed in SEEDS:
        with self_played("tictactoe", 1 / 6, seed) as run:
            agent = bm.load(run["out"])
        for simulations in (400, 1):
            moves = agent.player(simulations=simulations).choose_many(alive)
            lost = sum(
                result(position.play(move)) == 2 * position.player - 1
                for position, move in zip(alive, moves, strict=True)
            )
            print(
                f"  seed {seed}, {run['steps']:,} steps, {simulations} simulations: {lost} of {len(alive):,}",
                flush=True,
            )


def uct():
    """Simulations a second from the empty board, on one core. Targets: 5x OpenSpiel on gomoku, 3x on Connect Four."""
    for name in SPIEL_GAMES:
        start, rates = bm.game(name).start(), {"bellmark": [], "OpenSpiel": []}
        for seed in range(6):
            players = bm.player(f"mcts:{PLAYOUTS}", name, seed=seed), SpielSearch(name, seed)
            for times, player in zip(rates.values(), players, strict=True):
                began = time.perf_counter()
                player.choose(start)
                times.append(PLAYOUTS / (time.perf_counter() - began))
        ours, theirs = (row(f"{name}, {who}", values[1:]) for who, values in rates.items())
        print(f"  {name}: {ours / theirs:.1f}x")


def selfplay():
    """Simulations a second in Connect Four self-play, with the same network, batch and search. Target: 2x mctx."""
    game, moves = bm.game("connect4"), 40
    settings = bm.AlphaZero(hints=False, simulations=32, final_simulations=32, look_ahead=False, opening_moves=0)
    rates = {"bellmark, bfloat16": [], "bellmark, float32": [], "mctx, float32": [], "mctx, bfloat16": []}
    for seed in SEEDS:
        for precision in ("bfloat16", "float32"):
            torch.manual_seed(seed)
            evaluator = Inference(Network(game, settings), precision == "bfloat16").evaluator
            searcher = Searcher(game, settings, evaluator, settings.games, seed)
            games = SelfPlay(game, settings, searcher, seed)
            games.think(settings.simulations)
            games.move()
            began, done = time.perf_counter(), 0
            for _ in range(moves):
                games.think(settings.simulations)
                games.move()
                done += np.maximum(searcher.forest.arrays.sizes["done"] - 1, 0).sum()  # A proof ends a search early.
            rates[f"bellmark, {precision}"].append(done / (time.perf_counter() - began))
            shape = settings.games, settings.simulations, settings.channels, settings.blocks, moves // 4
            rates[f"mctx, {precision}"].append(peer("mctx_self_play.py", precision, seed, *shape)["rate"])
    for name, values in rates.items():
        row(name, values)


def engine():
    """pbrain-bellmark's peak memory beside the tournament's 350 MB, and its longest move when given a second."""
    for size in (15, 20, 15, 20):  # The first two warm the caches.
        process = subprocess.Popen([Path(sys.executable).with_name("pbrain-bellmark")], stdin=-1, stdout=-1, text=True)

        def ask(lines, process=process):
            began = time.perf_counter()
            print(lines, file=process.stdin, flush=True)
            return process.stdout.readline().strip(), time.perf_counter() - began

        _, start = ask(f"START {size}\nINFO timeout_turn 1000")
        position, longest = bm.game(f"gomoku:{size}").start(), 0
        while position.result is None and len(position.moves) < 12:
            count = len(position.moves)
            stones = [
                f"{move % size},{move // size},{1 + (count - ply) % 2}" for ply, move in enumerate(position.moves)
            ]
            cell, seconds = ask("\n".join(["BOARD", *stones, "DONE"]))
            column, line = map(int, cell.split(","))
            position, longest = position.play(line * size + column), max(longest, seconds)
        peak = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
        _, end = ask("END")
        print(
            f"  {size}x{size}: start {start:.1f} s, longest move {longest:.2f} s, end {end:.2f} s, peak {peak:.0f} MB"
        )


if __name__ == "__main__":
    print(blunders(bm.load(sys.argv[1])))
