"""Sweeps that have a name, in the form of a sweep's file."""

from typing import Any

from bellmark.envs.atari_scores import published_scores


def atari49() -> dict[str, Any]:
    """The games, the agent and the protocol of Mnih et al. 2015."""
    return {
        "algorithms": ["dqn"],
        "envs": [f"{rom.title().replace('_', '')}NoFrameskip-v4" for rom in published_scores()],
        "set": {"preset": "nature2015"},
        "seeds": 1,
        "protocol": "nature",
        # A million frames of replay, which for 49 games would also fill most disks.
        "gigabytes": 8,
        "discard_checkpoint": True,
    }


SUITES = {"atari49": atari49}
