"""Chapter 8. Learning a model and planning in it: Dyna in two mazes, and a search from one state."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import bellmark as bm

MAZE, SHORTCUT, SEEDS = "bellmark/DynaMaze-v0", "bellmark/ShortcutMaze-v0", range(20)
Path("figures").mkdir(exist_ok=True)


def episode_lengths(planning, seed):
    learner = bm.LearnerStepper("dyna-q", MAZE, planning=planning, epsilon=0.1, step_size=0.1, seed=seed)
    return np.diff([learner.play().steps for _ in range(40)])


def goals_reached(algorithm, seed):
    learner = bm.LearnerStepper(algorithm, SHORTCUT, planning=50, epsilon=0.1, step_size=1, seed=seed)
    return [learner.step(200).episodes for _ in range(30)]


figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
for planning in (0, 5, 50):
    lengths = np.mean([episode_lengths(planning, seed) for seed in SEEDS], axis=0)
    left.plot(range(2, 41), lengths, label=f"{planning} planning steps")
left.set(title="Dyna-Q in the maze: 20 seeds", xlabel="Episode", ylabel="Steps to the goal")
left.legend()

for algorithm in ("dyna-q", "dyna-q-plus"):
    goals = np.mean([goals_reached(algorithm, seed) for seed in SEEDS], axis=0)
    right.plot(range(200, 6_001, 200), np.diff(goals, prepend=0), label=algorithm)
right.axvline(3_000, color="gray", linestyle=":", label="A shortcut opens")
right.set(title="When the world changes", xlabel="Steps", ylabel="Goals in 200 steps")
right.legend()
figure.savefig("figures/08-dyna.png")

# The model that Dyna has counted is an MDP like any other.
agent = bm.train("dyna-q", MAZE, steps=20_000)
counted = bm.solve(agent.mdp, gamma=0.95)
start = 18
print(f"From the start: {counted.value(start):.4f} in its model, {bm.solve(MAZE, gamma=0.95).start_value:.4f} in truth")

# A search spends all its effort on the state that it is in.
for simulations in (30, 10_000):
    decision = bm.plan("bellmark/StudentMDP-v0", "C2", gamma=0.9, simulations=simulations)
    print(f"After {simulations:,} simulations: {decision.action}, with the visits {decision.visits}")
