"""A stepper's view as data to draw: a grid, a graph, blackjack's surfaces, or values by state."""

from typing import Any

import numpy as np

from bellmark.mdp.model import MDP
from bellmark.stepping.bandits import BanditView
from bellmark.stepping.view import View

MOST_STATES_IN_A_GRAPH = 16
BLACKJACK = "bellmark/Blackjack-v0"
MEANS_SHOWN = np.linspace(0, 1, 201)


def of_world(view: View, env: str) -> dict[str, Any]:
    mdp, playable = view.world.mdp, np.zeros(len(view.values), bool)
    playable[view.world.playable] = True
    shown = ("gamma", "steps", "episodes", "values", "exact", "action_values", "greedy", "traces", "state", "finished")
    scene = {name: getattr(view, name) for name in (*shown, "error")}
    return (
        scene | {"states": mdp.states, "actions": list(map(str, mdp.actions)), "playable": playable} | _shape(mdp, env)
    )


def of_bandit(view: BanditView) -> dict[str, Any]:
    facts = {name: getattr(view, name) for name in ("means", "pulls", "successes", "steps", "regret")}
    return facts | {"kind": "bandit", "at": MEANS_SHOWN, "posteriors": view.posteriors(MEANS_SHOWN).round(4)}


def _shape(mdp: MDP, env: str) -> dict[str, Any]:
    if mdp.parts.layout is not None:
        return {"kind": "grid", **vars(mdp.parts.layout)}
    if len(mdp.states) > MOST_STATES_IN_A_GRAPH:
        return {"kind": "blackjack" if env == BLACKJACK else "line"}
    edges = [
        {
            "state": index,
            "action": mdp.action_index(action),
            "reward": mdp.reward(state, action),
            "successors": [[mdp.index(name), chance] for name, chance in mdp.successors(state, action).items()],
        }
        for index, state in enumerate(mdp.states)
        for action in mdp.actions_in(state)
    ]
    return {"kind": "graph", "edges": edges}
