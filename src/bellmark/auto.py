"""`auto`: the algorithm and the preset that suit an environment's spaces and the cost of its step."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from bellmark.core.errors import BellmarkError
from bellmark.core.settings import AlgorithmSettings, Share
from bellmark.registry import find_algorithm

if TYPE_CHECKING:
    from bellmark.envs.source import EnvSource
    from bellmark.runs.budget import Budget
    from bellmark.runs.plan import Plan, Setup

# From here on a step costs more than an update, so it pays to learn all that can be learned from each.
COSTLY_STEP_SECONDS = 1e-3
# Up to here, an environment that must be sampled step by step still fills a table in minutes.
SMALL_TABLE = 20_000
MANY_JOINT_ACTIONS = 64


class Auto(AlgorithmSettings):
    """Picks the algorithm and its preset, and says why. To set anything else, name that algorithm."""

    algorithm: ClassVar[str] = "auto"

    gamma: Share = 0.99
    """The discount. One of bellmark's finite worlds brings its own."""


class Pick(NamedTuple):
    algorithm: str
    why: str
    preset: str | None = None
    settings: Mapping[str, Any] = {}


def presets_of(settings_class: type[Auto]) -> dict[str, dict[str, Any]]:
    return {}


def open_either(env: Any, arguments: Mapping[str, Any]) -> Any:
    from bellmark.games.report import is_game

    return find_algorithm("alphazero" if is_game(env, arguments) else "dqn").part("source")(env, arguments)


def plan(typed: Auto, preset: str | None, budget: Budget, setup: Setup) -> Plan:
    if preset is not None:
        raise BellmarkError("auto picks the preset itself. To choose one, name an algorithm.")
    picked = pick(setup)
    algorithm = find_algorithm(picked.algorithm)
    try:
        settings = algorithm.settings_class(**{**picked.settings, **typed.typed()})
        planned = algorithm.part("plan")(settings, picked.preset, budget, setup)
    except BellmarkError as error:
        raise BellmarkError(f"auto picked {picked.algorithm}, since {picked.why}. {error}") from error.__cause__
    return replace(planned, why=picked.why)


def pick(setup: Setup) -> Pick:
    from bellmark.envs.actions import Ranges
    from bellmark.envs.source import EnvSource

    source = setup.source
    if setup.start_from is not None:
        return Pick(setup.start_from.description["algorithm"], "the weights to start from are its")
    if not isinstance(source, EnvSource):
        return Pick("alphazero", "this is a board game")
    if source.recorded is not None:
        return Pick("batch-td", "recorded episodes can only be evaluated")
    if source.game is not None:
        return Pick("dqn", "this is an Atari game")
    if isinstance(source.actions, Ranges):
        if source.actions.unbounded:
            return Pick("ppo", f"the actions are continuous, and action[{source.actions.unbounded[0]}] lacks a bound")
        return _for_ranges(source)
    return _for_choices(source, needs_network=setup.network is not None or setup.device not in ("cpu", "auto"))


def _for_ranges(source: EnvSource) -> Pick:
    from bellmark.deep.settling import kind_of

    is_costly, cost = _cost(source)
    if kind_of(source) == "image":
        return Pick("sac" if is_costly else "ppo", f"the actions are continuous, it shows images, and {cost}")
    return Pick("sac", f"the actions are continuous and bounded, and {cost}", "slow" if is_costly else None)


def _for_choices(source: EnvSource, needs_network: bool) -> Pick:
    from bellmark.envs.actions import Parts
    from bellmark.envs.codecs import MASK_KEY, ObservationCodec

    actions = math.prod(source.actions.counts) if isinstance(source.actions, Parts) else source.actions.count
    if actions > MANY_JOINT_ACTIONS and isinstance(source.actions, Parts):
        return Pick("ppo", f"an action has {source.actions.width} parts, which are better chosen separately")
    if source.known is not None and not needs_network:
        if source.known.is_aliased:
            return Pick("linear-reinforce", "some states look alike, so the best policy may need to be random")
        return Pick("q-learning", "the world is finite and its model is known, so a table runs as machine code")
    is_costly, cost = _cost(source)
    fields = [field for field in ObservationCodec(source.observation_space).fields if field.path != (MASK_KEY,)]
    cells = math.prod(math.prod(field.counts) if field.counts else math.inf for field in fields)
    if cells * actions <= SMALL_TABLE and source.vector_size is None and not needs_network:
        return Pick("dyna-q" if is_costly else "q-learning", f"its {cells:,} observations fit a table, and {cost}")
    frugal = {"update_every": 1, "warmup_steps": 200, "epsilon_steps": 1_000} if is_costly else {}
    return Pick("dqn", f"the actions are finite, and {cost}", settings=frugal)


def _cost(source: EnvSource) -> tuple[bool, str]:
    seconds = source.step_cost.seconds
    is_costly = seconds >= COSTLY_STEP_SECONDS
    return is_costly, f"a step is {'costly' if is_costly else 'cheap'} ({1e3 * seconds:.2g} ms)"
