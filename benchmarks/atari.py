"""Scores after minutes of Atari, and the speed of the Nature paper's DQN."""

import itertools
import math

import numpy as np

import bellmark as bm
from bellmark.envs.atari import Game
from bellmark.envs.atari_scores import published_scores
from bellmark.envs.atari_settings import Pipeline
from benchmarks.harness import bellmark, peer, rate_after, row, trained

PAPER_GAMES = ("breakout", "qbert", "space_invaders")
# Dopamine publishes a score for each this many steps.
ITERATION = 250_000


def score(env, minutes, seed, protocol):
    with trained(env, "--minutes", minutes, "--seed", seed) as run:
        result = bellmark("eval", run["out"], "--protocol", protocol)
    low, high = result["interval"]
    print(
        f"  {env}, seed {seed}: {result['mean']:,.1f} ({low:,.1f} to {high:,.1f}), protocol {protocol}; "
        f"{run['steps']:,} steps in {run['wall']:.0f} s, agent from step {run['agent_steps']:,}",
        flush=True,
    )
    return result["mean"]


def pong():
    """Pong without sticky actions, 5 minutes. Target: +18, and no seed below +15."""
    row("score", [score("PongNoFrameskip-v4", 5, seed, "default") for seed in range(5)])


def pong_half():
    """The same in 150 s. Target: +18."""
    row("score", [score("PongNoFrameskip-v4", 2.5, seed, "default") for seed in range(5)])


def sticky():
    """Pong with sticky actions, 5 minutes. Target: +10."""
    row("score", [score("ALE/Pong-v5", 5, seed, "default") for seed in range(5)])


def against_paper(rom, player):
    score(f"{rom.title().replace('_', '')}NoFrameskip-v4", 10, 0, "nature")
    print(f"    target {published_scores()[rom][player]:,g}")


def games():
    """Three of the 2013 paper's games, 10 minutes each. Target: that paper's DQN."""
    for rom in PAPER_GAMES:
        against_paper(rom, "dqn_2013")


def reward_rate(rom, steps=6_000):
    """The share of random steps that bring a reward of either sign."""
    emulators, rng = Game(rom, sticky=0).emulators(2, Pipeline()), np.random.default_rng(0)
    emulators.reset(seed=0)
    actions = rng.integers(emulators.single_action_space.n, size=(steps // 2, 2))
    return sum(np.count_nonzero(emulators.step(pair)[1]) for pair in actions) / steps


def unseen():
    """The two other games whose rewards come nearest to as often as Pong's, 10 minutes each. Target: the human."""
    rates = {rom: reward_rate(rom) for rom in published_scores()}
    others = [rom for rom, rate in rates.items() if rate and rom not in ("pong", *PAPER_GAMES)]
    for rom in sorted(others, key=lambda rom: abs(math.log(rates[rom] / rates["pong"])))[:2]:
        print(f"  {rom}: rewards on {rates[rom]:.2%} of random steps; Pong {rates['pong']:.2%}")
        against_paper(rom, "human")


def nature():
    """Steps a second of nature2015 on Pong after warm-up, at epsilon 0.1. Target: 2x Stable-Baselines3."""
    steps, warmup, ours, theirs = 4_000, 1_000, [], []
    for seed in range(3):
        flags = ("--preset", "nature2015", "--warmup-steps", warmup, "--epsilon-start", 0.1, "--seed", seed)
        flags += ("--execution", "compiled")  # What the preset's own budget gets.
        with trained("PongNoFrameskip-v4", "--steps", steps, *flags) as run:
            ours.append(rate_after(run, warmup + 200))
        theirs.append(peer("zoo.py", "sb3", "dqn", "nature", steps, warmup, seed)["rate"])
    print(f"  ratio {row('bellmark', ours) / row('Stable-Baselines3', theirs):.2f}")


def nature_curve():
    """nature2015 on Pong with sticky actions for two hours: its scores after each 250,000 steps."""
    with trained("ALE/Pong-v5", "--preset", "nature2015", "--minutes", 120) as run:
        print_curve(run["out"])


def print_curve(folder):
    lines = bm.Run(folder).metrics
    for part, own in itertools.groupby(lines, lambda line: (line["steps"] - 1) // ITERATION):
        own = list(own)
        games = [line["return"] for line in own if "return" in line]
        tests = [line["evaluation_return"] for line in own if "evaluation_return" in line]
        print(f"  steps {part * ITERATION:,} to {own[-1]['steps']:,}: in training {np.mean(games):.1f}; tested {tests}")
