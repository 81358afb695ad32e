"""Every setting of AlphaZero, and its presets. The defaults shown are those of the `quick` preset."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from bellmark.core.errors import BellmarkError
from bellmark.core.settings import AlgorithmSettings, Rate, Share

GAMES_IN_A_TASK = 64
Simulations = Annotated[int, Field(ge=2, le=100_000)]


class AlphaZero(AlgorithmSettings):
    """Self-play with a search that a network guides. Settings left unset come from the preset."""

    algorithm: ClassVar[str] = "alphazero"
    keeps_best: ClassVar[bool] = False

    channels: Annotated[int, Field(ge=1, le=1024)] = 32
    """The width of the network."""
    blocks: Annotated[int, Field(ge=0, le=64)] = 2
    """Its residual blocks, each of two 3x3 convolutions."""
    hints: bool = True
    """Show the network the game's own further planes, such as where a stone would extend a run."""

    games: Annotated[int, Field(ge=1, le=65_536)] = 128
    """Games played side by side. With ray, 64 for each of the cluster's cores, up to 4,096, unless given."""
    search: Literal["gumbel", "puct"] = "gumbel"
    """How the root's moves share the simulations."""
    simulations: Simulations = 16
    """Simulations for each move, at first."""
    final_simulations: Simulations = 48
    """What they rise to over the run's first budget. Simulations given alone stay as they are."""
    exploration: NonNegativeFloat = 2.0
    """The c of PUCT."""
    doubt: NonNegativeFloat | None = 0.2
    """An untried move is taken to be worth this much less than its position. Without it, to be a draw."""
    look_ahead: bool = True
    """Prove a position won, without the network, if a move there wins at once."""
    candidates: PositiveInt = 8
    """gumbel: the root moves that are compared."""
    value_scale: PositiveFloat = 0.2
    """gumbel: how much the values found outweigh the network's policy."""
    noise_share: Share = 0.25
    """puct: the share of Dirichlet noise in the root's priors."""
    noise_concentration: PositiveFloat = 10.0
    """puct: the Dirichlet's alpha, times the number of moves."""
    temperature: PositiveFloat = 1.0
    """puct: moves are drawn in proportion to their visits to the power of 1 over this."""
    sampled_moves: NonNegativeInt = 30
    """puct: after this many moves in a game, the most visited one is played."""
    opening_moves: NonNegativeInt = 6
    """Each game begins with up to this many random moves, which are not learned from."""

    trace_decay: Share = 0.8
    """The value to learn is the lambda return over the later searches' values. At 1 it is the game's result."""
    replay_size: PositiveInt = 200_000
    """Positions kept."""
    replay_share: Rate = 0.5
    """Batches are drawn from this newest share of all the positions played, as far as they are kept."""
    reuse: PositiveFloat = 4.0
    """How many times each position is learned from, on average."""
    batch_size: PositiveInt = 128
    """Positions in each update."""
    learning_rate: PositiveFloat = 3e-3
    """Adam's step size."""
    final_rate_share: Rate = 0.05
    """Over the second half of the run's first budget, the learning rate falls to this share of itself."""
    weight_decay: NonNegativeFloat = 0.01
    """Each update shrinks the weights by this times the learning rate."""

    rating_games: NonNegativeInt = 32
    """Games against each opponent when its strength is measured. 0 for never."""
    evaluate_every: NonNegativeInt = 20_000
    """Least steps between those measurements; the gap widens to keep them to a tenth of the run."""
    threads: PositiveInt | None = None
    """PyTorch's threads. Unless given, one for each core, up to 8."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Arithmetic in the network; weights are always float32. auto takes bfloat16 where it is native."""

    def check_until(self, score: float) -> None:
        super().check_until(score)
        if not 0 < score <= 1:
            raise BellmarkError("For a game, until is the share of the points against mcts:1000, from 0 to 1.")


# What a run that starts from another's weights takes over from it.
NETWORK_SETTINGS = ("channels", "blocks", "hints")
PRESETS: dict[str, dict[str, Any]] = {
    "quick": {},
    # Silver et al. 2018, at a size for a CPU.
    "classic": {
        "hints": False,
        "channels": 64,
        "blocks": 4,
        "search": "puct",
        "simulations": 200,
        "final_simulations": 200,
        "doubt": None,
        "look_ahead": False,
        "opening_moves": 0,
        "trace_decay": 1.0,
        "learning_rate": 1e-3,
    },
}


def presets_of(_: type) -> dict[str, dict[str, Any]]:
    return PRESETS
