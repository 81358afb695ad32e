"""Measuring a learner against the exact answer, in a world whose model is known."""

import functools
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from bellmark.core.errors import BellmarkError, Notice
from bellmark.core.protocols import Notify, State
from bellmark.envs.known import KnownWorld
from bellmark.envs.source import EnvSource
from bellmark.runs.metrics import Line
from bellmark.runs.plan import Setup
from bellmark.runs.policies import GivenPolicy
from bellmark.runs.trained_agent import TrainedAgent

Array = np.ndarray
MOST_TRANSITIONS = 1_000_000
# A check of a model no larger than this costs about as much as a line of metrics.
FEW_TRANSITIONS = 1_000


def is_wanted(check: bool | None, source: EnvSource) -> bool:
    if check and source.known is None:
        raise BellmarkError(
            f"{source.recipe.name} has no model that is known to be exact, so there is nothing to check."
        )
    return source.known is not None and len(source.known.listing.state) <= MOST_TRANSITIONS if check is None else check


class Truth(NamedTuple):
    # Of the playable states.
    values: Array
    start_value: float
    # (playable states, actions): each action's place among the model's pairs.
    pairs: Array


class Checks:
    def __init__(
        self,
        world: KnownWorld,
        gamma: float,
        policy: GivenPolicy | None,
        estimate: Callable[[KnownWorld], Array],
        notify: Notify,
        is_costly: bool = False,
    ) -> None:
        """`estimate` gives (playable states, actions); or, if a `policy` is being evaluated, one column."""
        self._world, self._gamma, self._policy, self._estimate, self._notify = world, gamma, policy, estimate, notify
        self._transitions = len(world.listing.state)
        self._is_cheap = self._transitions <= FEW_TRANSITIONS and not is_costly
        self._truths: dict[KnownWorld, Truth | None] = {}
        self._checked_at = 0
        # The last greedy policy that was evaluated: its world, the states that it reaches, its pairs there, its value.
        self._last: tuple[KnownWorld, Array, bytes, float | None] | None = None

    def when_due(self, steps: int) -> Line:
        gap = 0 if self._is_cheap else max(self._checked_at // 8, self._transitions // 4)
        return self.now(steps) if steps >= self._checked_at + gap else {}

    def now(self, steps: int) -> Line:
        """Nothing, if this step has been checked already."""
        world = self._world.phase(steps)
        if steps == self._checked_at or (truth := self.truth(world)) is None:
            return {}
        self._checked_at = steps
        return self._compare(world, truth, self._estimate(world))

    def state(self) -> State:
        return {"checked_at": self._checked_at}

    def load_state(self, state: State) -> None:
        self._checked_at = state["checked_at"]

    def _compare(self, world: KnownWorld, truth: Truth, estimates: Array) -> Line:
        if self._policy is not None:
            assert world.listing.start is not None
            start_value = float(world.listing.start[world.playable] @ estimates[:, 0])
            return {
                "rms_error": rms(estimates[:, 0] - truth.values),
                "start_value": start_value,
                "true_start_value": truth.start_value,
            }
        estimates = np.where(truth.pairs >= 0, estimates, -np.inf)
        best = np.arange(len(estimates)), estimates.argmax(axis=1)
        line = {"rms_error": rms(estimates[best] - truth.values), "optimal_value": truth.start_value}
        value = self._greedy_value(world, truth.pairs[best])
        line |= {"greedy_ends": float(value is not None)} if self._gamma == 1 else {}
        return line if value is None else line | {"greedy_value": value}

    def truth(self, world: KnownWorld) -> Truth | None:
        if world not in self._truths:
            try:
                if self._policy is None:
                    self._truths[world] = _optimum(world, self._gamma)
                else:
                    self._truths[world] = _solved(world, self._gamma, self._policy.in_each_state(world))
            except BellmarkError as error:
                self._truths[world] = None
                self._notify(f"There is no exact answer to check this run against. {error}")
        return self._truths[world]

    def _greedy_value(self, world: KnownWorld, pairs: Array) -> float | None:
        from bellmark.mdp.start_value import start_value

        model = world.mdp.parts.dynamics
        policy = model.first_pair[:-1].astype(np.int64)
        policy[world.playable] = pairs
        if self._last is None or self._last[0] is not world or policy[self._last[1]].tobytes() != self._last[2]:
            value, reached = start_value(model, policy, _start(world), self._gamma)
            self._last = world, reached, policy[reached].tobytes(), value
        return self._last[3]


class PolicyChecks(Checks):
    """For an agent that is a policy: the exact value of playing as it does."""

    @classmethod
    def of(
        cls, setup: Setup, wanted: bool | None, gamma: float, agent: Callable[[], TrainedAgent]
    ) -> PolicyChecks | None:
        def chances(world: KnownWorld) -> Array:
            return agent().chances_as_played(world.rows[world.playable, None], world.legal[world.playable])

        world = setup.source.known
        return cls(world, gamma, None, chances, setup.notify, is_costly=True) if wanted and world is not None else None

    def _compare(self, world: KnownWorld, truth: Truth, estimates: Array) -> Line:
        from bellmark.mdp.policies import process_under
        from bellmark.mdp.start_value import start_value

        chances = world.legal / np.maximum(world.legal.sum(axis=1, keepdims=True), 1)
        chances[world.playable] = estimates
        process, _ = process_under(world.mdp, chances)
        line = {"optimal_value": truth.start_value}
        # A way out that is all but closed leaves a system that cannot be solved.
        with suppress(BellmarkError, np.linalg.LinAlgError):
            value, _ = start_value(process, np.arange(process.size), _start(world), self._gamma)
            line |= {} if value is None else {"policy_value": value}
        return line


def checks_for(
    setup: Setup,
    wanted: bool | None,
    gamma: float,
    policy: GivenPolicy | None,
    estimate: Callable[[KnownWorld], Array],
    is_costly: bool,
) -> Checks | None:
    world = setup.source.known
    return Checks(world, gamma, policy, estimate, setup.notify, is_costly) if wanted and world is not None else None


@functools.lru_cache(maxsize=4)
def _optimum(world: KnownWorld, gamma: float) -> Truth:
    return _solved(world, gamma, None)


def _solved(world: KnownWorld, gamma: float, chances: Array | None) -> Truth:
    from bellmark.mdp.solving import solve

    mdp = world.mdp
    with warnings.catch_warnings(action="ignore", category=Notice):
        values = solve(mdp, gamma, policy=chances).values
    pairs, real = np.full(world.legal.shape, -1), np.flatnonzero(mdp.parts.pair_actions >= 0)
    pairs[mdp.parts.dynamics.owners[real], mdp.parts.pair_actions[real]] = real
    start_value = float(_start(world)[: len(values)] @ values)
    is_rounding = abs(start_value) < 1e-12 * abs(values).max()
    return Truth(values[world.playable], 0.0 if is_rounding else start_value, pairs[world.playable])


@functools.lru_cache(maxsize=4)
def _start(world: KnownWorld) -> Array:
    """The chance of beginning in each of the dynamics' states."""
    assert world.listing.start is not None
    return np.pad(world.listing.start, (0, world.mdp.parts.dynamics.size - len(world.rows)))


def rms(errors: Array) -> float:
    return float(errors @ errors / len(errors)) ** 0.5
