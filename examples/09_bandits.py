"""Chapter 9. Exploring and exploiting: the regret of four rules, and what Thompson sampling believes."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import bellmark as bm

MEANS = (0.9, 0.8, 0.5)
Path("figures").mkdir(exist_ok=True)

rules = ["epsilon-greedy:0.1", "ucb1", "kl-ucb", "thompson"]
result = bm.simulate_bandits(rules, "bernoulli:" + ",".join(map(str, MEANS)), steps=10_000, runs=200)
for rule in rules:
    low, high = result[rule].interval
    print(f"{rule:20} regret {result[rule].mean:6.1f} ({low:.1f} to {high:.1f})")
if result.bound is not None:  # Arms that drift have none.
    print(f"Lai and Robbins' bound, for long runs: {result.bound[-1]:.1f}")
bm.plot_regret(result, "figures/09-regret.png")

bandit = bm.BanditStepper("thompson", MEANS, seed=1)
chances = np.linspace(0, 1, 400)
figure, panels = plt.subplots(1, 3, figsize=(10, 3), layout="constrained")
for axes, pulls in zip(panels, (10, 100, 1_000), strict=True):
    view = bandit.step(pulls - bandit.view.steps)
    for mean, count, density in zip(MEANS, view.pulls, view.posteriors(chances), strict=True):
        axes.fill_between(chances, density, alpha=0.5, label=f"{mean}: {count} pulls")
    axes.set(title=f"After {pulls:,} pulls", xlabel="An arm's chance of paying", yticks=[])
    axes.legend(loc="upper left")
figure.savefig("figures/09-posteriors.png")

# The same rule in a product, where arms have names and rewards may come late.
shop = bm.Bandit("thompson", ["red", "green", "blue"], seed=0)
appeal, rng = {"red": 0.04, "green": 0.08, "blue": 0.05}, np.random.default_rng(0)
for _ in range(5_000):
    choice = shop.choose()
    shop.update(choice, float(rng.random() < appeal[choice.arm]))
print("Buttons shown:", shop.counts)
