"""Chapter 10. Gomoku from nothing, by self-play.

It trains for five minutes, or for as many as you give: python 10_alphazero.py 1
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import bellmark as bm

SIDE = 8
Path("figures").mkdir(exist_ok=True)

minutes = float(sys.argv[1]) if len(sys.argv) > 1 else 5
agent = bm.train("alphazero", f"gomoku:{SIDE}x{SIDE}x5", minutes=minutes, out="runs/gomoku")
bm.plot("runs/gomoku", out="figures/10-training.png", against="seconds")

match = bm.arena(agent, "mcts:5000", games=20, simulations=100)
print(
    f"With 100 simulations against pure search's 5,000: {match.wins} wins, {match.draws} draws, {match.losses} losses"
)

game = agent.game
position = game.start().play("d4", "d5", "e5", "c3", "e4", "e6")
found = agent.analyse(position, simulations=800)
print(position)
print(f"It plays {game.move_name(found.move)}, values the position at {found.value:+.2f}, and expects", end=" ")
print(*map(game.move_name, found.line[:6]))

figure, panels = plt.subplots(1, 2, figsize=(8, 4), layout="constrained")
titles = ("The network's priors", "The search's visits")
for axes, title, amounts in zip(panels, titles, (found.priors, found.visits), strict=True):
    board = np.zeros(SIDE * SIDE)
    board[list(amounts)] = list(amounts.values())
    axes.imshow(board.reshape(SIDE, SIDE), cmap="Blues", vmin=0)
    rows, columns = np.divmod(position.moves, SIDE)
    axes.scatter(columns, rows, 420, ["black", "white"] * 3, edgecolors="black")
    axes.set_xticks(range(SIDE), "abcdefgh")
    axes.set_yticks(range(SIDE), range(SIDE, 0, -1))
    axes.set_title(title)
figure.savefig("figures/10-search.png")
