"""`bellmark list` and `check`: what there is to train, and whether an environment is fit for it."""

import textwrap
from dataclasses import asdict

import gymnasium as gym

from bellmark.bandits.settings import RULES
from bellmark.cli.flags import Env, EnvArgs, Json
from bellmark.cli.output import answer, complain, stdout_kept_clear, waiting
from bellmark.core.pairs import parse_env_args
from bellmark.envs.worlds import WORLDS
from bellmark.games.catalogue import GAMES
from bellmark.registry import ALGORITHMS, GROUPS


def list_everything(*, as_json: Json = False) -> None:
    import ale_py

    gym.register_envs(ale_py)
    algorithms = {
        name: {"summary": entry.summary, "presets": list(entry.part("presets")(entry.settings_class))}
        for name, entry in ALGORITHMS.items()
    }
    worlds = {name: summary for name, (summary, *_) in WORLDS.items()}
    rules = {name: rule.summary for name, rule in RULES.items()}
    ids = [spec.id for spec in gym.registry.values() if str(spec.entry_point).startswith("gymnasium.")]
    games = [spec.id for spec in gym.registry.values() if spec.namespace == "ALE"]

    def described(name: str) -> str:
        presets = algorithms[name]["presets"]
        return f"    {name}: {ALGORITHMS[name].summary}" + (
            f" Presets: {', '.join(presets)}." if len(presets) > 1 else ""
        )

    def wrapped(names: list[str]) -> str:
        return textwrap.fill(", ".join(names), 100, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)

    answer(
        as_json,
        {
            "algorithms": algorithms,
            "worlds": worlds,
            "gymnasium": ids,
            "atari": games,
            "games": GAMES,
            "bandits": rules,
        },
        "Algorithms",
        *(line for title, names in GROUPS.items() for line in (f"  {title}", *map(described, names))),
        "\nBandit rules",
        *(f"  {name}: {summary}" for name, summary in rules.items()),
        "\nbellmark's worlds",
        *(f"  {name}: {summary}" for name, summary in worlds.items()),
        "\nGymnasium (some need the box2d or mujoco extra)",
        wrapped([name for name in ids if "/" not in name]),
        "\nAtari: ALE/Game-v5 has sticky actions, and GameNoFrameskip-v4 has none",
        wrapped([name.removeprefix("ALE/").removesuffix("-v5") for name in games]),
        "\nBoard games",
        *(f"  {name}: {summary}" for name, summary in GAMES.items()),
        "\nYour own: path/file.py:Name",
    )


def check(env: Env, /, *, env_args: EnvArgs = None, as_json: Json = False) -> int:
    from bellmark.envs.checker import examine
    from bellmark.games.report import examine_game, is_game

    with stdout_kept_clear(), waiting("Checking"):
        arguments = parse_env_args(env_args)
        result = (examine_game if is_game(env, arguments) else examine)(env, arguments)
    answer(
        as_json,
        {"ok": result.ok, **asdict(result)},
        result.name,
        *(f"  {name.replace('_', ' ')}: {value}" for name, value in result.facts.items()),
        *(f"{finding.level.capitalize()}: {finding.text}" for finding in result.findings),
        None if result.findings else "Nothing to mend.",
    )
    if not result.ok:
        complain(f"{result.name} cannot be trained on. {result.findings[-1].text}")
    return 0 if result.ok else 2
