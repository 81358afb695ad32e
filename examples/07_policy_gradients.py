"""Chapter 7. A policy that has to be random, and one whose actions are continuous."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import bellmark as bm

ALIASED = "bellmark/AliasedGrid-v0"
# What the agent sees in both of the cells that look alike: walls above and below, but none to the left or right.
ALIKE = np.array([0, 0, 1, 1], np.int8)
Path("figures").mkdir(exist_ok=True)


def going_right(chance):
    """The chances of left, right, up and down. It acts well but in the two cells that it cannot tell apart."""

    def policy(walls):
        left, right, _, below = walls
        return (
            [0, 1, 0, 0] if left else [1, 0, 0, 0] if right else [1 - chance, chance, 0, 0] if below else [0, 0, 0, 1]
        )

    return policy


agent = bm.train("linear-reinforce", ALIASED, steps=1_000_000)
learned, worth = agent.action_probabilities(ALIKE)[1], bm.objectives(ALIASED, agent, gamma=1).start_value
print(f"REINFORCE goes right there {learned:.0%} of the time, which is worth {worth:.1f}")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
chances = np.linspace(0.03, 0.97, 48)
left.plot(chances, [bm.objectives(ALIASED, going_right(chance), gamma=1).start_value for chance in chances])
left.plot(learned, worth, "o", label="What REINFORCE found")
left.set(title="The aliased grid", xlabel="The chance of going right", ylabel="Exact value")
left.legend()

puck = bm.train("ddpg", "bellmark/PuckWorldContinuous-v0", minutes=0.5)
env = puck.make_env()
for angle in np.linspace(0, 2 * np.pi, 12, endpoint=False):
    start = 0.5 + 0.42 * np.array([np.cos(angle), np.sin(angle)])
    path, terminated = [env.reset(seed=0, options={"puck": start, "target": (0.6, 0.45)})[0]], False
    while not terminated and len(path) < 100:
        observation, _, terminated, _, _ = env.step(puck.act(path[-1]))
        path.append(observation)
    right.plot(*np.array(path)[:, :2].T, ".-", color="C0", markersize=3, linewidth=0.8)
right.add_patch(plt.Circle((0.6, 0.45), 0.05, color="C3"))
right.set(title="DDPG steers from 12 starts", xlim=(0, 1), ylim=(0, 1), aspect="equal")
figure.savefig("figures/07-policies.png")
