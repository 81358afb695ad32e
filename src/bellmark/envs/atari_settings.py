"""How an Atari game is shown to an agent, and the protocols under which it is scored."""

from dataclasses import dataclass

from bellmark.core.errors import unknown_name

FRAMES_IN_HALF_AN_HOUR = 108_000
NO_OPS = 30


@dataclass(frozen=True)
class Pipeline:
    """From emulator frames to an observation: grey, `size` by `size`, with the last `stack` of them together."""

    size: int = 84
    # As in the 2013 paper: shrink to 110 by 84, then cut a square that holds the playing area.
    crop: bool = False
    max_pool: bool = True
    skip: int = 4
    stack: int = 4


@dataclass(frozen=True)
class Protocol:
    """Whole games at their raw score, after up to 30 idle frames."""

    name: str
    epsilon: float
    frames: int
    episodes: int = 30


PROTOCOLS = {
    "default": Protocol("default", epsilon=0.001, frames=FRAMES_IN_HALF_AN_HOUR),
    "nature": Protocol("nature", epsilon=0.05, frames=18_000),
    "nips2013": Protocol("nips2013", epsilon=0.05, frames=FRAMES_IN_HALF_AN_HOUR),
}


def find_protocol(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise unknown_name("protocol", name, PROTOCOLS)
    return PROTOCOLS[name]
