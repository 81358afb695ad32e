"""Chapter 5. Learning to act: Sarsa in the wind, and Sarsa beside Q-learning on the cliff."""

from pathlib import Path

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

import bellmark as bm

WINDY, CLIFF = "bellmark/WindyGrid-v0", "bellmark/CliffGrid-v0"
TEXTBOOK = {"epsilon": 0.1, "step_size": 0.5}
Path("figures").mkdir(exist_ok=True)


def greedy_path(agent, world, width):
    env = gym.make(world)
    states, terminated = [env.reset(seed=0)[0]], False
    while not terminated and len(states) < 40:
        state, _, terminated, _, _ = env.step(agent.act(states[-1]))
        states.append(state)
    rows, columns = np.divmod(states, width)
    return columns, rows


figure, axes = plt.subplots(figsize=(7, 3.8), layout="constrained")
for algorithm in ("sarsa", "sarsa-lambda"):
    learner = bm.LearnerStepper(algorithm, WINDY, **TEXTBOOK)
    axes.plot(range(100, 8_001, 100), [learner.step(100).episodes for _ in range(80)], label=algorithm)
axes.set(title="The windy grid", xlabel="Steps", ylabel="Episodes finished")
axes.legend()
figure.savefig("figures/05-windy.png")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
for algorithm in ("sarsa", "q-learning"):
    agents = bm.train(algorithm, CLIFF, episodes=500, seeds=30, out=f"runs/cliff-{algorithm}", **TEXTBOOK)
    curves = [run.curve("return", against="episodes") for run in bm.Run(f"runs/cliff-{algorithm}").seeds]
    episodes = np.arange(1, 501)
    returns = np.mean([np.interp(episodes, *curve) for curve in curves], axis=0)
    left.plot(episodes, returns, label=algorithm)
    right.plot(*greedy_path(agents[0], CLIFF, width=12), "o-", label=algorithm)
    print(f"{algorithm}: {returns[-100:].mean():.1f} an episode while it explores")
left.set(title="Returns while exploring: 30 seeds", xlabel="Episodes", ylim=(-100, 0))
left.legend()
right.fill_between([0.5, 10.5], -0.5, 0.5, color="mistyrose")
right.text(5.5, 0, "The cliff", ha="center", va="center")
right.set(title="Greedy paths", aspect="equal", xticks=[], yticks=[], ylim=(-0.5, 3.5))
figure.savefig("figures/05-cliff.png")
