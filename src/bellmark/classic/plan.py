"""Settling every automatic choice of a new classic run."""

import math
import pkgutil
from typing import Any

import numpy as np

from bellmark.classic.coding import KINDS, UNBOUNDED, Axis, axes_of
from bellmark.classic.presets import BAIRD, presets_of
from bellmark.classic.settings import Classic, Controlling, LeastSquares, Options
from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.envs.actions import require_finite
from bellmark.envs.codecs import ObservationCodec
from bellmark.envs.source import EnvSource
from bellmark.exploration.settings import implied_rule
from bellmark.runs import checks
from bellmark.runs.budget import Budget
from bellmark.runs.plan import Plan, Setup

SURVEY_STEPS = 2_000
# Random play sees less than a trained agent will, so its range is widened by this share on each side.
SURVEY_MARGIN = 0.1
# What a run that starts from another's weights takes over from it.
LAYOUT = ("low", "high", "bins", "features", "resolution", "tilings")
ONE_HOT_UP_TO = 100_000


def plan(typed: Classic, preset: str | None, budget: Budget, setup: Setup) -> Plan:
    source, offered = setup.source, type(typed).model_fields.keys()
    _refuse_misfits(typed, setup)
    presets = presets_of(type(typed))
    suited = {"baird": source.identity["id"] == BAIRD, "aliased": source.known is not None and source.known.is_aliased}
    suited["one-hot"] = "one-hot" in presets and _is_like_a_table(typed, setup)
    preset = preset or next((name for name in presets if suited.get(name)), "default")
    if preset not in presets:
        raise unknown_name("preset", preset, presets)
    if preset == "baird" and source.identity["id"] != BAIRD:
        raise BellmarkError(f"The preset baird is for {BAIRD}.")
    values: dict[str, Any] = presets[preset] | ({} if source.gamma is None else {"gamma": source.gamma})
    if setup.start_from is not None:
        theirs = setup.start_from.description["settings"]
        values |= {name: theirs[name] for name in LAYOUT if name in theirs}
    if typed.options.behaviour is not None and preset == "default":
        # An importance ratio multiplies the step, and only now has the correction of tdc anything to correct.
        values |= {"correction_ratio": 1.0} | (
            {"step_size": min(first, 0.1)} if (first := typed.options.step_size) else {}
        )
    values |= _implied(typed, values.get("exploration", typed.options.exploration))
    settings = typed.updated(**{name: values[name] for name in (values.keys() & offered) - typed.model_fields_set})
    values = _layout(settings, setup) | _for_this_world(settings, source)
    settings = settings.updated(**{name: values[name] for name in values.keys() & offered})
    default = Budget(steps=settings.options.budgets[0 if settings.compiled else 1])
    if source.recorded is not None:
        default = Budget(episodes=source.recorded.count)
    return Plan(preset, settings, budget.horizon() or default, default)


def rule_of(settings: Classic) -> Any:
    return pkgutil.resolve_name(f"bellmark.classic.rules.{settings.rule}")


def _refuse_misfits(typed: Classic, setup: Setup) -> None:
    source, name = setup.source, typed.algorithm
    if not typed.options.has_policy:
        require_finite(source.action_space, name, source.name, "linear-reinforce, td-lambda-ac or sac")
    if source.vector_size is not None:
        raise BellmarkError(f"{name} learns from one environment at a time. Give one of those in {source.recipe.name}.")
    if setup.network is not None or setup.device not in ("cpu", "auto"):
        raise BellmarkError(f"{name} has no network and runs on the CPU, so network and device do not apply.")
    if source.recorded is not None and (not typed.options.predicts or setup.given.keys() - {"features"}):
        raise BellmarkError(
            "Recorded episodes cannot be acted in; they give the values of the policy that played them. Use batch-td "
            "or batch-mc with no policy, or in Python solve their counted model, bm.Episodes.read(path).mdp."
        )


def _is_like_a_table(typed: Classic, setup: Setup) -> bool:
    """Whether each discrete observation will have a feature of its own."""
    theirs = setup.start_from.description["settings"].get("features") if setup.start_from else None
    kinds = {str(kind) for kind in (typed.options.features, theirs) if kind is not None}
    if "features" in setup.given or kinds - {"one-hot"}:
        return False
    return (
        0
        < math.prod(axis.values for axis in axes_of(ObservationCodec(setup.source.observation_space)))
        <= ONE_HOT_UP_TO
    )


def _implied(typed: Classic, exploration: str) -> dict[str, Any]:
    """A number that is given alone stays as it is. `exploration` is the rule unless such a number implies another."""
    given = typed.model_fields_set
    values = implied_rule(typed) if isinstance(typed, Controlling) else {}
    if given & {"step_size", "final_step_size"}:
        values |= {"patience": None, "final_step_size": None}
    if "policy_step_size" in given:
        values["final_policy_step_size"] = None
    for name in given & {"epsilon", "temperature"} if "decay" not in given else ():
        values[f"final_{name}"] = getattr(typed, name)
    if "decay" in given:
        values["final_epsilon"] = 0.0
    if given & {"temperature", "final_temperature"}:
        values["relative_temperature"] = False
    if "exploration" not in values and (typed.options.exploring_starts or "decay" in given):
        values["exploration"] = "greedy" if typed.options.exploring_starts else "epsilon-greedy"
    values["decay"] = "exponential" if values.get("exploration", exploration) == "softmax" else "linear"
    return values


def _for_this_world(settings: Classic, source: EnvSource) -> dict[str, Any]:
    options = settings.options
    if source.known is None and (options.compiled or options.exploring_starts):
        raise BellmarkError(
            f"{'compiled' if options.compiled else 'exploring_starts'} needs a model that is known to be what step "
            "does: one of bellmark's finite worlds, or FrozenLake, CliffWalking or Taxi as they come."
        )
    if options.exploring_starts and options.compiled is False:
        raise BellmarkError("exploring_starts sets the state in the model, so compiled cannot be turned off.")
    if options.step_size is None and (options.final_step_size is not None or type(settings)().options.step_size):
        raise BellmarkError("Give a step_size: only Monte Carlo on a table can do without, and then takes the mean.")
    values = {"compiled": source.known is not None and options.compiled is not False}
    longest = source.recorded.longest if source.recorded else min(options.longest_episode, source.time_limit or 2**62)
    limit = {} if "longest_episode" in settings.model_fields_set else {"longest_episode": longest}
    return values | limit | {"check": checks.is_wanted(options.check, source)}


def _layout(settings: Classic, setup: Setup) -> dict[str, Any]:
    options = settings.options
    values: dict[str, Any] = {}
    kind = "one-hot" if options.is_table else options.features
    if "features" in setup.given:
        kind = "own"
    elif not isinstance(kind, str | None):
        raise BellmarkError(
            f"features must be one of {', '.join(KINDS)} or a function, as in lambda state: matrix[state]."
        )
    elif setup.source.recorded is not None and kind != "one-hot":
        if kind is not None:
            raise BellmarkError(f"Recorded states are names, with no places for {kind}. Give a function of the state.")
        options = options.model_copy(update={"features": "one-hot"})
    if kind == "baird" and setup.source.identity["id"] != BAIRD:
        raise BellmarkError(f"The features baird are for {BAIRD}.")
    if "features" not in setup.given and kind != "baird":
        axes = axes_of(ObservationCodec(setup.source.observation_space))
        loose = [axis for axis in axes if not axis.values]
        if options.is_table:
            _check_bins(settings, loose, setup.source)
        else:
            values = _features(options, axes, solves=isinstance(settings, LeastSquares))
            kind = values["features"]
        values |= _ranges(options, loose, setup)
    is_binary = kind in ("one-hot", "tiles")
    if options.traces == "replacing" and not is_binary:
        raise BellmarkError("Replacing traces need features that are 0 or 1. Use accumulating ones.")
    if options.exploration == "ucb" and not (is_binary or kind == "radial"):
        raise BellmarkError("ucb counts visits to parts of the space, so it needs one-hot, tiles or radial features.")
    return values | {
        "traces": options.traces or ("replacing" if is_binary and isinstance(settings, Controlling) else "accumulating")
    }


def _check_bins(settings: Classic, loose: list[Axis], source: EnvSource) -> None:
    options = settings.options
    if loose and not options.bins:
        family = settings.rule.partition(":")[0]
        linear = {"episodes": "linear-mc", "traces": "linear-td-lambda", "batch": "lstd"}.get(family, "linear-td")
        if not options.predicts:
            linear = "linear-q" if "q" in settings.algorithm.split("-") else "linear-sarsa"
        raise BellmarkError(
            f"{settings.algorithm} keeps a table, and {source.recipe.name} has continuous observations. Use {linear}; "
            "or cut each number into ranges, as with --bins 10."
        )
    if options.bins and len(options.bins) not in (min(1, len(loose)), len(loose)):
        raise BellmarkError(
            f"bins has {len(options.bins)} counts, and the observation has {len(loose)} continuous numbers."
        )


def _features(options: Options, axes: list[Axis], solves: bool) -> dict[str, Any]:
    cells = np.prod([axis.values for axis in axes], dtype=float)
    is_small = 0 < cells <= (1_000 if solves else ONE_HOT_UP_TO)
    kind = options.features or ("one-hot" if is_small else "radial" if solves else "tiles")
    if kind not in KINDS:
        raise unknown_name("features", str(kind), KINDS, f"Choose from {', '.join(KINDS)}, or give file.py:Name.")
    # Tiles are sparse, so there may be many. The others are all computed at every step.
    wanted = 8 if kind == "one-hot" else min(8, max(2, int((5_000 if kind == "tiles" else 100) ** (1 / len(axes)))))
    return {"features": kind, "resolution": options.resolution or wanted - (kind == "fourier")}


def _ranges(options: Options, loose: list[Axis], setup: Setup) -> dict[str, Any]:
    bounds = np.array([[axis.low for axis in loose], [axis.high for axis in loose]]).reshape(2, -1)
    for side, (name, given) in enumerate((("low", options.low), ("high", options.high))):
        if given and len(given) not in (min(1, len(loose)), len(loose)):
            raise BellmarkError(
                f"{name} has {len(given)} entries, and the observation has {len(loose)} continuous numbers."
            )
        bounds[side] = given or np.where(abs(bounds[side]) < UNBOUNDED, bounds[side], np.nan)
    if np.isnan(bounds).any():
        rows = setup.source.random_rows(SURVEY_STEPS, seed=0)[:, [axis.column for axis in loose]].astype(float)
        margin = SURVEY_MARGIN * np.ptp(rows, axis=0)
        bounds = np.where(np.isnan(bounds), [rows.min(axis=0) - margin, rows.max(axis=0) + margin], bounds)
    if (bounds[0] > bounds[1]).any():
        raise BellmarkError(f"low must lie below high, and they are {bounds[0].tolist()} and {bounds[1].tolist()}.")
    return {"low": bounds[0].tolist(), "high": bounds[1].tolist()}
