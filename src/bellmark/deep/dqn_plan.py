"""Settling every automatic choice of a new DQN run."""

from typing import Any

from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.deep import settling
from bellmark.deep.dqn_presets import PRESET_STEPS, PRESETS, SPRINT, SPRINT_MINUTES, SPRINT_STEPS, presets_of
from bellmark.deep.dqn_settings import DQN, NETWORK_SETTINGS, ValueNetwork
from bellmark.envs.actions import require_finite
from bellmark.envs.source import EnvSource
from bellmark.exploration.settings import implied_rule
from bellmark.runs.budget import Budget
from bellmark.runs.plan import Plan, Setup


def plan(asked: ValueNetwork, preset: str | None, budget: Budget, setup: Setup) -> Plan:
    source, typed, presets = setup.source, asked.as_dqn, presets_of(type(asked))
    settling.refuse_recordings(asked, source)
    if source.game is not None and typed is not asked:
        raise BellmarkError(f"{asked.algorithm} does not take Atari games. Use dqn.")
    require_finite(source.action_space, asked.algorithm, source.name, "ddpg, td3, sac or ppo")
    preset = preset or settling.kind_of(source)
    if preset not in presets:
        raise unknown_name("preset", preset, presets)
    default = Budget(steps=PRESET_STEPS[preset])
    horizon = budget.horizon() or default
    values = settling.fitted(preset, PRESETS[preset], source) | _for_the_paper(preset, source)
    if preset == "atari" and _is_short(horizon):
        values |= SPRINT
    values |= settling.inherited(setup.start_from, ("dqn", "deep-td"), NETWORK_SETTINGS)
    if typed.model_fields_set & {"warmup_steps", "epsilon_steps"}:
        values["hurry"] = False
    settings = DQN(**(values | typed.typed()))
    settings = settings.updated(**implied_rule(typed), **_implied(settings, typed))
    settings = settling.settled(settings, typed, setup, horizon, settings.updates / settings.update_every)
    settled = asked.updated(**{name: value for name, value in settings if name in type(asked).model_fields})
    return Plan(preset, settled, horizon, default)


def _is_short(horizon: Budget) -> bool:
    return 0 < (horizon.steps or 0) <= SPRINT_STEPS or 0 < (horizon.minutes or 0) <= SPRINT_MINUTES


def _implied(settings: DQN, typed: DQN) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for option, name, value in (("action_input", "dueling", False), ("planning", "n_step", 1)):
        if getattr(settings, option):
            if typed.typed().get(name, value) != value:
                raise BellmarkError(f"With {option}, {name} must be {value}.")
            values[name] = value
    return values


def _for_the_paper(preset: str, source: EnvSource) -> dict[str, Any]:
    # With a skip of 4, the blinking lasers are never seen.
    blinks = preset == "nips2013" and source.game is not None and source.game.rom == "space_invaders"
    return {"frame_skip": 3} if blinks else {}
