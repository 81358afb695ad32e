"""Chapter 4. A policy's values from experience alone: Monte Carlo in blackjack, and TD on the random walk."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import bellmark as bm

HIT, STICK = 0, 1
Path("figures").mkdir(exist_ok=True)


def stick_on_twenty(observation):
    _dealer, total, _ace = observation
    return STICK if total >= 20 else HIT


dealer, total = np.meshgrid(range(1, 11), range(12, 22))
figure = plt.figure(figsize=(11, 3.2), layout="constrained")
for column, hands in enumerate((10_000, 500_000)):
    agent = bm.train("mc-prediction", "bellmark/Blackjack-v0", policy=stick_on_twenty, episodes=hands)
    print(f"After {hands:,} hands, a hard 20 against a 10 is worth {agent.value((10, 20, 0)):.3f}")
    for ace in (0, 1):
        values = [[agent.value((card, held, ace)) for card in range(1, 11)] for held in range(12, 22)]
        axes = figure.add_subplot(1, 4, 1 + 2 * column + ace, projection="3d")
        axes.plot_surface(dealer, total, np.array(values), cmap="viridis")
        title = f"{hands:,} hands, {'with' if ace else 'no'} ace"
        axes.set(title=title, xlabel="Dealer", ylabel="Player", zlim=(-1, 1), zticks=[-1, 0, 1])
figure.savefig("figures/04-blackjack.png")


def walk_errors(algorithm, step_size, seed):
    learner = bm.LearnerStepper(algorithm, "bellmark/RandomWalk-v0", step_size=step_size, initial_value=0.5, seed=seed)
    return [learner.play(episodes=4).error for _ in range(25)]


figure, axes = plt.subplots(figsize=(7, 3.8), layout="constrained")
for algorithm, style, sizes in (("td", "-", (0.05, 0.15)), ("mc-prediction", "--", (0.02, 0.04))):
    for size in sizes:
        errors = np.mean([walk_errors(algorithm, size, seed) for seed in range(40)], axis=0)
        axes.plot(range(4, 101, 4), errors, style, label=f"{algorithm}, step size {size}")
axes.set(title="The random walk: means of 40 seeds", xlabel="Episodes", ylabel="RMS error")
axes.legend()
figure.savefig("figures/04-walk.png")

eight = bm.Episodes([[("A", 0), ("B", 0)], *[[("B", 1)]] * 6, [("B", 0)]])
print("The model that eight episodes suggest:", bm.solve(eight.mdp, gamma=1).value("A"), "for A")
