"""What an algorithm is given to begin a run, and what it settles before the first step."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bellmark.core.agent_file import AgentRecord
from bellmark.core.protocols import Notify
from bellmark.core.settings import AlgorithmSettings
from bellmark.core.user_code import UserCode
from bellmark.envs.source import EnvSource
from bellmark.runs.budget import Budget


@dataclass(frozen=True)
class Spreading:
    """A Ray cluster, and the game as the user named it, for its workers to make again."""

    address: str
    game: Any
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Setup[Source = EnvSource]:
    source: Source  # An environment, or a game.
    seed: int
    device: str
    notify: Notify
    network: UserCode | None = None
    start_from: AgentRecord | None = None
    # The user's own policies and features, by the name of their setting.
    given: Mapping[str, UserCode] = field(default_factory=dict)
    cluster: Spreading | None = None


@dataclass(frozen=True)
class Plan:
    preset: str
    settings: AlgorithmSettings
    # The budget that schedules run over, and the one that applies to a command that gives none.
    horizon: Budget
    default_budget: Budget
    # Why `auto` picked this algorithm.
    why: str | None = None

    def to_json(self, settled: AlgorithmSettings) -> dict[str, Any]:
        """`settled` is the learner's own copy of the settings, with any choice that only it could make."""
        budgets = {"horizon": self.horizon.typed(), "default_budget": self.default_budget.typed()}
        picked = {"algorithm": settled.algorithm, "preset": self.preset, "why": self.why}
        return {**picked, "settings": settled.model_dump(mode="json"), **budgets}

    @classmethod
    def from_json(cls, data: dict[str, Any], settings_class: type[AlgorithmSettings]) -> Plan:
        budgets = Budget(**data["horizon"]), Budget(**data["default_budget"])
        return cls(data["preset"], settings_class(**data["settings"]), *budgets, data["why"])
