"""The groups of settings that the classic algorithms are put together from."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from bellmark.core.settings import SEVERAL, AlgorithmSettings, Checking, Given, Predicting, Settings, Share
from bellmark.exploration.settings import Exploration

Numbers = Annotated[tuple[float, ...], SEVERAL]


class Classic(AlgorithmSettings, Checking):
    # The class in `rules` that learns, as module:Name.
    rule: ClassVar[str]
    keeps_best: ClassVar[bool] = False

    gamma: Share = 0.99
    """The discount. One of bellmark's finite worlds brings its own."""
    initial_value: float = 0.0
    """What every value starts at."""
    compiled: bool | None = None
    """Run the whole loop as machine code, on the model. Unless given, wherever that is known to be exact."""
    evaluate_every: NonNegativeInt = 1_000
    """Least steps between the evaluations that until needs. Without until there are none."""

    @property
    def options(self) -> Options:
        kinds = {"predicts": Predicting, "is_table": OnTable, "has_policy": Ascending}
        facts: dict[str, Any] = {name: isinstance(self, kind) for name, kind in kinds.items()}
        return Options.model_construct(**(self.usual | dict(self) | facts))


class Ranged(Settings):
    low: Numbers = ()
    """The least value of each number observed, as in -2.4,-3. Unless given, the space's bound; or, where that is
    infinite, what random play reaches."""
    high: Numbers = ()
    """The greatest value of each number observed."""


class OnTable(Ranged):
    bins: Annotated[tuple[PositiveInt, ...], SEVERAL] = ()
    """Cut each continuous number into this many ranges: one count for all, or one for each."""


class OnFeatures(Ranged):
    features: Given = None
    """one-hot, tiles, fourier, radial, or a function from the observation to numbers, as file.py:Name. Unless given,
    one-hot for discrete observations and otherwise tiles, or radial for the least-squares methods."""
    resolution: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    """Along each number: the tiles, the order of the Fourier basis, or the radial centres."""
    tilings: Annotated[int, Field(ge=1, le=1024)] = 16
    """Overlapping grids of tiles."""


class Stepping(Settings):
    step_size: Share | None = 1.0
    """Alpha: how far an estimate moves toward its target. One that you give stays as it is, unless you also say how
    it falls."""
    final_step_size: Share | None = None
    """What the step size falls to, by a steady factor, over the run's first budget."""


class Slowing(Stepping):
    patience: PositiveFloat | None = 10.0
    """After N updates, a value's own step size is alpha (1 + N / patience)^-0.75. In prediction, patience is
    counted in horizons: the mean steps until termination, or 1 / (1 - gamma) if that is less."""


class Averaging(Stepping):
    step_size: Share | None = None
    """Alpha, for a moving average. Unless given, each value is the mean of all its returns."""


class Controlling(Exploration):
    epsilon: Share = 1.0
    """The chance of a random action. It stays as given, unless final_epsilon or decay is given too."""
    final_epsilon: Share = 0.0
    """What epsilon falls to."""
    final_temperature: PositiveFloat = 1e-3
    """What the temperature falls to. A temperature given alone stays as it is."""
    relative_temperature: bool = True
    """Measure temperatures in units of the largest reward yet. Off if you give one."""
    decay: Literal["linear", "exponential", "inverse"] | None = None
    """How they fall: over the run's first budget, or as 1/k in episode k. Unless given, epsilon falls in a line and
    the temperature exponentially."""


class OffPolicy(Predicting):
    behaviour: Given = None
    """Act by this other policy, in the same forms, and correct for it by importance sampling."""


class SeveralSteps(Settings):
    n_step: Annotated[int, Field(ge=1, le=100_000)] = 1
    """Rewards summed before bootstrapping."""


class Blending(Settings):
    trace_decay: Share = 0.8
    """Lambda: 0 bootstraps after one step, and 1 waits for the whole return."""


class Offline(Settings):
    offline: bool = False
    """Sum an episode's updates, and apply them at its end."""


class Tracing(Blending):
    traces: Literal["accumulating", "replacing"] | None = None
    """Whether a visit adds to a trace or resets it. Unless given, control replaces where features are 0 or 1."""
    least_trace: Share = 1e-3
    """A trace that has faded below this is dropped, so a step costs no more in a large table."""


class WholeEpisodes(Settings):
    longest_episode: Annotated[int, Field(ge=1, le=100_000_000)] = 10_000
    """Steps kept for an episode's returns. A longer one is learned from in parts, bootstrapping at each cut."""


class Visits(Settings):
    visits: Literal["first", "every"] = "every"
    """Which visits to a state in one episode count."""


class Forgetting(Settings):
    recency: NonNegativeFloat = 10.0
    """In a mean, the n-th return weighs about n to this power, since the policy has improved. 0 for a plain mean."""


class Starts(Settings):
    exploring_starts: bool = False
    """Begin each episode with a random state and action, and play greedily from there. Needs a known model."""


class Planning(Settings):
    planning: Annotated[int, Field(ge=0, le=100_000)] = 10
    """Updates from the learned model after each real step."""


class Curious(Settings):
    bonus: NonNegativeFloat = 0.0
    """Kappa: planning adds this times the root of the steps since a pair was tried."""


class Sweeping(Settings):
    least_priority: NonNegativeFloat = 1e-6
    """Theta: a pair is queued once its value may be off by more than this."""


class Correcting(Settings):
    correction_ratio: PositiveFloat = 10.0
    """Beta over alpha: how much faster the second weights learn. With a behaviour it is 1 unless given."""


class LeastSquares(Settings):
    ridge: PositiveFloat = 1e-3
    """Added to the matrix's diagonal, so that features never seen get no weight."""


class Sampling(Settings):
    samples: Annotated[int, Field(ge=1, le=100_000_000)] = 50_000
    """The newest steps kept, to which each policy iteration is fitted."""


class Ascending(Settings):
    policy_step_size: NonNegativeFloat = 0.05
    """The policy's alpha, where step_size is its critic's. One that you give stays as it is, unless you also say how
    it falls."""
    final_policy_step_size: NonNegativeFloat | None = 1e-4
    """What it falls to, by a steady factor, over the run's first budget."""
    relative_step: bool = True
    """Divide the policy's step by the sizes of the signal and of the features, so that it suits any scale."""
    discount_gradient: bool = False
    """Weigh step t by gamma^t, which makes the gradient that of the discounted start value."""


class Baseline(Settings):
    baseline: bool = True
    """Subtract v(s) from the return. It lowers the variance, and leaves the gradient as it is."""


class Options(
    Classic,
    OnTable,
    OnFeatures,
    Slowing,
    Controlling,
    OffPolicy,
    SeveralSteps,
    Offline,
    Tracing,
    WholeEpisodes,
    Visits,
    Forgetting,
    Starts,
    Planning,
    Curious,
    Sweeping,
    Correcting,
    LeastSquares,
    Sampling,
    Ascending,
    Baseline,
):
    """Every setting, so that the shared code can read any algorithm's."""

    patience: float | None = None
    recency: float = 0.0
    predicts: bool
    is_table: bool
    has_policy: bool
    # Whether control learns the greedy policy's values by importance sampling or by cutting traces.
    greedy_target: bool = False
    learns_directly: bool = True
    # The budget of a run that is given none, in a compiled world and in any other.
    budgets: tuple[int, int] = (10_000_000, 200_000)
