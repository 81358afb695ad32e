"""Published Atari scores.

`random`, `human` and `dqn_2015` are from Mnih et al., "Human-level control through deep reinforcement learning" (2015);
`dqn_2013` is from Mnih et al., "Playing Atari with Deep Reinforcement Learning" (2013). They follow the transcriptions
in pfnet/pfrl, google-deepmind/dqn_zoo and seungjaeryanlee/endtoend.ai.
"""

import csv
from functools import cache
from importlib import resources


@cache
def published_scores() -> dict[str, dict[str, float]]:
    """By ROM name, then by player."""
    lines = resources.files("bellmark.envs").joinpath("atari_scores.csv").read_text().splitlines()
    return {
        row["game"]: {player: float(score) for player, score in row.items() if player != "game" and score}
        for row in csv.DictReader(lines)
    }


def human_normalised(rom: str, score: float) -> float | None:
    """0 is random play and 1 the Nature paper's human. None for a game that the paper did not play."""
    scores = published_scores().get(rom)
    return None if scores is None else (score - scores["random"]) / (scores["human"] - scores["random"])
