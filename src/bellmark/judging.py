"""The exact worth of any policy in a finite world: a table, a function or a trained agent."""

from collections.abc import Mapping
from typing import Any

from bellmark.core.errors import BellmarkError
from bellmark.core.pairs import user_dict
from bellmark.core.settings import Predicting
from bellmark.envs.source import open_source
from bellmark.given import open_given
from bellmark.mdp.objectives import Objectives, objectives_of
from bellmark.mdp.solving import open_model
from bellmark.runs.agents import Interface
from bellmark.runs.policies import GivenPolicy


def objectives(
    model: Any, policy: Any, gamma: float, *, start: Any = None, env_args: Mapping[str, Any] | None = None
) -> Objectives:
    """A policy's start value, average value and average reward.

    Args:
        model: Anything that `solve` takes. For an agent or a function, it must be an environment.
        policy: Anything that `solve` takes as one; or an agent, a run, or a function of the observation.
        start: A state, or chances by state. Unless given, the model's own.
    """
    env_args = user_dict(env_args, "env_args")
    given = open_given(Predicting(policy=policy)).get("policy")
    if given is None or not (callable(given.value) or hasattr(given.value, "interface")):
        return objectives_of(open_model(model, env_args), policy, gamma, start)
    source = open_source(model, env_args)
    if (world := source.known) is None:
        raise BellmarkError(f"{source.name} has no model that is known to be exact. bm.evaluate can sample it.")
    chances = GivenPolicy.of(given.value, Interface.of(source, None), world).in_each_state(world)
    return objectives_of(world.mdp, chances, gamma, start)
