"""The algorithms, by name. Their code is imported only when it is used."""

import pkgutil
from dataclasses import dataclass
from typing import Any

from bellmark.core.errors import unknown_name
from bellmark.core.settings import AlgorithmSettings


@dataclass(frozen=True)
class Algorithm:
    """Each part is named as `module:attribute`."""

    summary: str
    settings: str
    presets: str
    # plan(typed settings, preset, budget, setup) -> Plan
    plan: str
    # learner(settings, setup) -> Learner
    learner: str
    # agent(record, network) -> Agent
    agent: str

    def part(self, name: str) -> Any:
        return pkgutil.resolve_name(f"bellmark.{getattr(self, name)}")

    @property
    def settings_class(self) -> type[AlgorithmSettings]:
        return self.part("settings")


ALGORITHMS = {
    "dqn": Algorithm(
        "Deep Q-learning, for a finite set of actions.",
        settings="deep.dqn_settings:DQN",
        presets="deep.dqn_presets:PRESETS",
        plan="deep.dqn_plan:plan",
        learner="deep.dqn:DQNLearner",
        agent="deep.q_agent:QAgent",
    ),
}


def find_algorithm(name: str) -> Algorithm:
    if name not in ALGORITHMS:
        raise unknown_name("algorithm", name, ALGORITHMS)
    return ALGORITHMS[name]
