"""Chapter 6. DQN on PuckWorld's six numbers, and then on Pong's pixels.

Pong trains for five minutes, or for as many as you give: python 06_dqn.py 1
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import bellmark as bm

THRUSTS = np.array([[-1, 0], [1, 0], [0, 1], [0, -1], [0, 0]])
TARGET = (0.7, 0.6)
Path("figures").mkdir(exist_ok=True)

puck = bm.train("dqn", "bellmark/PuckWorld-v0", minutes=0.6, envs=32, update_every=16, out="runs/puck")
print(f"The puck reaches its target in {bm.evaluate(puck, episodes=100).terminated} of 100 episodes")

# No table could hold these states, and the network has never seen any of them.
places = np.linspace(0.05, 0.95, 15)
at_rest = [[np.array([x, y, 0, 0, *TARGET], np.float32) for x in places] for y in places]
values = [[puck.value(state) for state in row] for row in at_rest]
thrusts = THRUSTS[[[puck.act(state) for state in row] for row in at_rest]]

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
left.plot(*bm.Run("runs/puck").curve("return"))
left.set(title="PuckWorld", xlabel="Steps", ylabel="Return")
figure.colorbar(right.pcolormesh(places, places, values, cmap="YlGnBu_r"), label="Value")
right.quiver(places, places, thrusts[..., 0], thrusts[..., 1], pivot="middle")
right.plot(*TARGET, "r*", markersize=15)
right.set(title="For a puck at rest", aspect="equal")
figure.savefig("figures/06-puck.png")

minutes = float(sys.argv[1]) if len(sys.argv) > 1 else 5
pong = bm.train("dqn", "PongNoFrameskip-v4", minutes=minutes, out="runs/pong")
bm.watch(pong, out="runs/pong/clip.mp4", max_steps=500)

env = pong.make_env()
frames, _ = env.reset(seed=0)
for _ in range(40):
    frames, *_ = env.step(pong.act(frames))

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.2), layout="constrained")
left.plot(*bm.Run("runs/pong").curve("return", against="seconds"))
left.set(title="Pong", xlabel="Seconds", ylabel="Points won less points lost")
right.imshow(np.hstack(frames), cmap="gray")
right.set(title="All that it sees: the last four frames", xticks=[], yticks=[])
figure.savefig("figures/06-pong.png")
