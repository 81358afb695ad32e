"""Settling every automatic choice of a new AlphaZero run."""

from typing import Any

from bellmark.alphazero.settings import GAMES_IN_A_TASK, NETWORK_SETTINGS, PRESETS, AlphaZero
from bellmark.core import cluster, machine
from bellmark.core.errors import BellmarkError, unknown_name
from bellmark.deep.execution import has_native_bfloat16
from bellmark.games.game import Game
from bellmark.runs.budget import Budget
from bellmark.runs.plan import Plan, Setup
from bellmark.search.forest import room_for, tree_bytes

DEFAULT_STEPS = 300_000
MOST_SPREAD_GAMES = 4_096
TREE_BYTES = REPLAY_BYTES = 1_000_000_000
OF_ONE_SEARCH = {
    "gumbel": {"candidates", "value_scale"},
    "puct": {"noise_share", "noise_concentration", "temperature", "sampled_moves"},
}


def plan(typed: AlphaZero, preset: str | None, budget: Budget, setup: Setup[Game]) -> Plan:
    game, preset = setup.source, preset or "quick"
    if preset not in PRESETS:
        raise unknown_name("preset", preset, PRESETS)
    if setup.network is not None:
        raise BellmarkError("alphazero has its own network, whose size channels and blocks set.")
    values = PRESETS[preset] | (_fitted(game) if preset == "quick" else {})
    if setup.cluster is not None:
        cores = cluster.places(cluster.connect(setup.cluster.address), {"CPU": 1})
        values["games"] = min(MOST_SPREAD_GAMES, GAMES_IN_A_TASK * cores)
    if setup.start_from is not None:
        if setup.start_from.description["algorithm"] != typed.algorithm:
            raise BellmarkError(
                f"The weights to start from are {setup.start_from.description['algorithm']}'s, for no game."
            )
        values |= {name: setup.start_from.description["settings"][name] for name in NETWORK_SETTINGS}
    if "simulations" in typed.model_fields_set:
        values["final_simulations"] = typed.simulations
    settings = AlphaZero(**values | typed.typed())
    for search, names in OF_ONE_SEARCH.items():
        for name in names & typed.model_fields_set if search != settings.search else ():
            raise BellmarkError(f"{name} is a setting of {search} search, and this run's is {settings.search}.")
    if settings.precision == "auto":
        settings = settings.updated(precision="bfloat16" if has_native_bfloat16(setup.device) else "float32")
    settings = settings.updated(threads=settings.threads or min(machine.cores(), 8))
    default = Budget(steps=DEFAULT_STEPS)
    return Plan(preset, settings, budget.horizon() or default, default)


def _fitted(game: Game) -> dict[str, Any]:
    """A short game has few moves to spare for an opening, and one with many moves has large trees and policies."""
    usual = AlphaZero()
    one_tree = tree_bytes(game, room_for(game, usual.search, usual.final_simulations))
    return {
        "opening_moves": min(usual.opening_moves, game.longest // 4),
        "games": max(1, min(usual.games, TREE_BYTES // one_tree)),
        "replay_size": min(usual.replay_size, REPLAY_BYTES // (2 * game.moves + game.first_state.nbytes)),
    }
