"""A bandit as an agent file. Native loops check no index, so all that they index by is checked here."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bellmark.core.agent_file import AgentRecord

if TYPE_CHECKING:
    from bellmark.bandits.contexts import Layout
    from bellmark.bandits.memory import Memory
    from bellmark.bandits.settings import BanditSettings

ALGORITHM = "bandit"


def is_bandit(record: AgentRecord) -> bool:
    return isinstance(record.description, dict) and record.description.get("algorithm") == ALGORITHM


def record(
    settings: BanditSettings, arms: Sequence[object], layout: Layout | None, memory: Memory, is_seeded: bool
) -> AgentRecord:
    description = {"algorithm": ALGORITHM, "settings": settings.in_force(), "arms": list(arms)}
    kept = {"offered": memory.offered, **memory.learned()} | ({"stream": memory.stream} if is_seeded else {})
    return AgentRecord(
        description | {"context": layout and layout.to_json()}, {name: part.copy() for name, part in kept.items()}
    )


def offered(record: AgentRecord, arms: int) -> np.ndarray:
    mask = record.tensors["offered"] != 0
    if mask.shape != (arms,) or not mask.any():
        raise ValueError("no arm is offered")
    return mask


def restore(record: AgentRecord, memory: Memory) -> bool:
    """Fills `memory`, and says whether the file holds a seeded stream."""
    is_seeded = "stream" in record.tensors
    for name, part in (memory.learned() | ({"stream": memory.stream} if is_seeded else {})).items():
        stored = record.tensors[name]
        if (stored.shape, stored.dtype) != (part.shape, part.dtype) or np.isnan(stored).any():
            raise ValueError(f"{name} does not fit its arms and context")
        part[...] = stored
    arms = memory.window_arms
    if memory.seen[0] < 0 or (memory.counts < 0).any() or ((arms < 0) | (arms >= len(memory.counts))).any():
        raise ValueError("its counts are impossible")
    return is_seeded
