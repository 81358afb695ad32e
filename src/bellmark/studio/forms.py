"""What there is to choose from, and each algorithm's settings as the fields of a form."""

import functools
from typing import Any

import gymnasium as gym
from fastapi import APIRouter

from bellmark.core.settings_table import Described, described
from bellmark.games.catalogue import USUAL_GAMES
from bellmark.registry import GROUPS, find_algorithm
from bellmark.runs.budget import Budget
from bellmark.studio.answers import Answer
from bellmark.studio.fileless import GIVEN

router = APIRouter()


@router.get("/choices")
def choices() -> Answer:
    groups = {title: {name: entry.summary for name, entry in group.items()} for title, group in GROUPS.items()}
    ids = [name for name in gym.registry if "/" not in name or name.startswith(("bellmark/", "ALE/"))]
    return Answer({"algorithms": groups, "environments": [*ids, *USUAL_GAMES], "budgets": fields_of(Budget)})


@router.get("/form")
def form(algorithm: str) -> Answer:
    return Answer({"fields": fields_of(find_algorithm(algorithm).settings_class), "presets": presets_of(algorithm)})


def presets_of(algorithm: str) -> list[str]:
    entry = find_algorithm(algorithm)
    return list(entry.part("presets")(entry.settings_class))


@functools.cache
def fields_of(settings_class: Any) -> list[dict[str, Any]]:
    return [_offered(field)._asdict() for field in described(settings_class)]


def _offered(field: Described) -> Described:
    return field._replace(choices=list(filter(None, GIVEN[field.name]))) if field.name in GIVEN else field
