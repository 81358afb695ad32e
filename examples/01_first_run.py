"""Chapter 1. The loop of agent and environment: at random, and after training."""

from pathlib import Path

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

import bellmark as bm

WORLD = "bellmark/SimpleGrid-v0"
Path("figures").mkdir(exist_ok=True)


def play(choose, seed):
    """One episode: the states that it passed, and the sum of its rewards."""
    env = gym.make(WORLD)
    state, _ = env.reset(seed=seed)
    states, total = [state], 0.0
    for _ in range(10_000):
        state, reward, terminated, truncated, _ = env.step(choose(state))
        states.append(state)
        total += reward
        if terminated or truncated:
            break
    return np.array(states), total


rng = np.random.default_rng(0)
agent = bm.train("q-learning", WORLD, episodes=300, epsilon=0.1, step_size=0.5, out="runs/first")
episodes = {"At random": play(lambda _: rng.integers(4), seed=0), "After training": play(agent.act, seed=0)}
print("The best possible return is", bm.solve(WORLD, gamma=1).start_value)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
for (name, (states, total)), width in zip(episodes.items(), (0.7, 3), strict=True):
    print(f"{name}: a return of {total:g}")
    rows, columns = np.divmod(states, 10) + rng.normal(0, 0.06 / width**2, (2, len(states)))
    left.plot(columns, rows, linewidth=width, label=f"{name}: {total:g}")
left.set(title="Two episodes", xlim=(-0.5, 9.5), ylim=(-0.5, 6.5), aspect="equal")
for word, column in (("S", 0), ("G", 7)):
    left.text(column, 3, word, ha="center", va="center", bbox={"boxstyle": "circle", "facecolor": "white"})
left.legend(loc="lower right")

right.plot(*bm.Run("runs/first").curve("return", against="episodes"))
right.set(title="Learning", xlabel="Episodes", ylabel="Return")
figure.savefig("figures/01-first-run.png")
