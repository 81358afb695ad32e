"""Planning one decision by simulation, in a model or in the one that an agent has counted."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import gymnasium as gym
import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt

from bellmark import api
from bellmark.core.errors import BellmarkError
from bellmark.core.settings import Settings, Share
from bellmark.envs.finite.world import FiniteEnv, World
from bellmark.mdp.listing import Listing
from bellmark.mdp.model import MDP
from bellmark.mdp.solving import open_model
from bellmark.search import stochastic
from bellmark.search.settings import Simulations

# Rewards beyond the horizon would count for less than this.
NEGLIGIBLE, LONGEST_HORIZON = 1e-3, 1_000


class PlanSettings(Settings):
    gamma: Share
    method: Literal["uct", "monte-carlo", "td"] = "uct"
    simulations: Simulations = 10_000
    horizon: Annotated[int, Field(ge=1, le=10_000_000)] | None = None
    exploration: NonNegativeFloat = 1.0
    seed: NonNegativeInt = 0


@dataclass(frozen=True)
class Decision:
    """The dicts are by action. Values are in the model's own units, so costs stay costs."""

    action: Any
    values: dict[Any, float]
    # Of the simulations; TD search counts none.
    visits: dict[Any, int] | None


def plan(model: Any, state: Any, gamma: float, **settings: Any) -> Decision:
    """What to do in one state, by simulating episodes from it.

    Args:
        model: Anything that `solve` takes, an agent with a counted model included.
        settings: `method` ("uct", "monte-carlo" or "td"), `simulations`, `horizon`, `exploration` and `seed`.
    """
    asked, mdp = PlanSettings(gamma=gamma, **settings), open_model(model)
    index, actions, sign = mdp.index(state), mdp.actions_in(state), -1 if mdp.minimize else 1
    if not actions:
        raise BellmarkError(f"State {state!r:.60} is terminal, so there is nothing to decide.")
    enough = math.log(NEGLIGIBLE) / math.log(asked.gamma) if 0 < asked.gamma < 1 else LONGEST_HORIZON * asked.gamma
    horizon = asked.horizon or max(1, min(math.ceil(enough), LONGEST_HORIZON))
    if asked.method == "td":
        values, visits = _td_search(mdp, index, horizon, asked), None
    else:
        dynamics = mdp.parts.dynamics.paying(sign * mdp.parts.dynamics.rewards)
        exploration = asked.exploration if asked.method == "uct" else None
        values, visits = stochastic.search(
            dynamics, index, asked.gamma, horizon, asked.simulations, exploration, asked.seed
        )
    tried = values if visits is None else np.where(visits > 0, values, -np.inf)
    best = np.lexsort((tried, visits))[-1] if asked.method == "uct" else tried.argmax()  # type: ignore[arg-type]
    counts = None if visits is None else dict(zip(actions, visits.astype(int).tolist(), strict=True))
    return Decision(actions[best], dict(zip(actions, (sign * values).tolist(), strict=True)), counts)


def _td_search(mdp: MDP, index: int, horizon: int, asked: PlanSettings) -> np.ndarray:
    """Sarsa on episodes that all begin in this state (Silver, Sutton and Müller 2012)."""
    model, count = mdp.parts.dynamics, mdp.parts.dynamics.size
    pairs = np.repeat(np.arange(len(model.rewards)), model.lengths)
    # An action is known by its place among its state's, so that the table is no wider than it must be.
    places, rewards = pairs - model.first_pair[model.owners[pairs]], model.rewards[pairs] * (-1 if mdp.minimize else 1)
    columns = model.owners[pairs], places, model.successors.astype(np.int64), model.probabilities, rewards
    listing = Listing(range(count), range(int(places.max()) + 1), *columns, start=np.eye(1, count, index)[0])
    world = World(listing, asked.gamma, lambda _: np.zeros((1, 1, 3), np.uint8))
    settings = {"episodes": asked.simulations, "seed": asked.seed, "check": False, "progress": False}
    agent = api.train("sarsa", lambda: gym.wrappers.TimeLimit(FiniteEnv(world, ""), horizon), **settings)  # type: ignore[arg-type]
    return agent.weights[index, : model.first_pair[index + 1] - model.first_pair[index]]
