"""Many runs of each policy on simulated arms, and the regret that they leave."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from bellmark.bandits.arms import Arms, World, begin, move, pull
from bellmark.bandits.memory import Array, Memory, forget
from bellmark.bandits.rules import MEANS, UCB, choose, learn, new_memory
from bellmark.bandits.settings import LARGEST, BanditSettings, SimulationSettings, one_or_several, parse_rule
from bellmark.core import machine
from bellmark.core.errors import BellmarkError
from bellmark.core.intervals import half_interval
from bellmark.core.native import jitted, native
from bellmark.core.seeding import generator
from bellmark.runs.progress import Display

POINTS = 100
# Runs go to the threads in pieces of about this many steps times arms, between which Ctrl-C is heard.
PIECE = 2_500_000
USUAL = {
    "bernoulli": ("greedy", "epsilon-greedy", "ucb1", "kl-ucb", "thompson"),
    "gaussian": ("greedy", "epsilon-greedy", "ucb", "gaussian-thompson"),
    "drifting": ("epsilon-greedy", "epsilon-greedy:discount=0.99", "gaussian-thompson:window=500"),
    "contextual": ("epsilon-greedy", "linucb", "linear-thompson"),
}


@dataclass(frozen=True)
class Regret:
    """One policy's curves, with a value at each of the simulation's `steps`."""

    # The mean over runs of the total regret so far, and half the width of its 95% interval.
    curve: Array
    band: Array
    # The share of pulls since the point before that went to a best arm.
    best_curve: Array
    # The same share over all steps, and each run's total regret.
    best_share: float
    totals: Array

    @property
    def mean(self) -> float:
        return float(self.curve[-1])

    @property
    def interval(self) -> tuple[float, float]:
        return self.mean - float(self.band[-1]), self.mean + float(self.band[-1])


@dataclass(frozen=True)
class Simulation:
    arms: Arms
    runs: int
    steps: Array
    policies: dict[str, Regret]

    def __getitem__(self, policy: str) -> Regret:
        return self.policies[policy]

    @property
    def bound(self) -> Array | None:
        """Lai and Robbins' bound at each of `steps`."""
        constant = self.arms.lai_robbins
        return None if constant is None else constant * np.log(self.steps)

    def to_json(self) -> dict[str, Any]:
        policies = {
            name: {"regret": regret.mean, "interval": regret.interval, "best_share": regret.best_share}
            | {key: getattr(regret, key).tolist() for key in ("curve", "band", "best_curve")}
            for name, regret in self.policies.items()
        }
        bound = self.bound
        lai_robbins = None if bound is None else {"constant": self.arms.lai_robbins, "bound": bound[-1]}
        shared = {"arms": str(self.arms), "runs": self.runs, "steps": self.steps.tolist()}
        return shared | {"policies": policies, "lai_robbins": lai_robbins}


def simulate_bandits(policies: str | Sequence[str] = (), arms: str = "gaussian", **settings: Any) -> Simulation:
    """Runs each policy many times on the same arms. Without any, it compares the usual ones for those arms.

    Args:
        policies: Rules such as "thompson" or "epsilon-greedy:0.01".
        arms: "bernoulli", "gaussian", "drifting" or "contextual", maybe with means, as in "bernoulli:0.9,0.8,0.5".
        settings: `steps`, `runs`, `seed`, `count`, `noise`, `drift` and `features`.
    """
    asked = SimulationSettings(arms=arms, **settings)
    opened = Arms.parse(asked)
    names = one_or_several(policies) or USUAL[opened.kind]
    rules = {name: _suited(parse_rule(name), opened, asked.steps) for name in names}
    steps = np.unique(np.linspace(0, asked.steps, POINTS + 1).round().astype(np.int64))[1:]
    machine.require_memory(24 * asked.runs * len(steps), f"{asked.runs:,} runs' curves", "Make fewer runs.")
    streams = generator(asked.seed, "bandit runs").integers(2**64, size=(asked.runs, 3), dtype=np.uint64)
    for rule in rules.values():  # So that one that cannot be planned is refused before any has run.
        _memory(rule, opened)
    return Simulation(opened, asked.runs, steps, {name: _run(rules[name], opened, streams, steps) for name in rules})


def _suited(rule: BanditSettings, arms: Arms, steps: int) -> BanditSettings:
    if rule.rule == "optimistic" and rule.initial_value is None:
        return rule.updated(initial_value=arms.highest_reward)
    if arms.kind != "bernoulli" and rule.rewards[1] < LARGEST:
        raise BellmarkError(
            f"{rule.rule} needs rewards in a known range, which {arms.kind} arms do not have. Use bernoulli arms, or "
            "ucb, gaussian-ucb or gaussian-thompson."
        )
    for reward in (0.0, 1.0):
        if not rule.takes(reward):
            raise BellmarkError(f"{rule.refusal(reward)}.")
    if rule.rule == "bayes-optimal" and "horizon" not in rule.model_fields_set:
        return rule.updated(horizon=steps)
    return rule


def _memory(rule: BanditSettings, arms: Arms) -> Memory:
    return new_memory(rule, np.ones(arms.count, bool), arms.features * rule.is_contextual, np.zeros(1, np.uint64))


def _run(rule: BanditSettings, arms: Arms, streams: Array, steps: Array) -> Regret:
    regrets, bests = np.empty((len(streams), len(steps))), np.empty((len(streams), len(steps)), np.int32)
    examples = _memory(rule, arms), arms.world(), streams, steps, regrets, bests
    play = native(_play, *examples, on_compile=_tell_of_compiling, frees_threads=True)
    size = max(1, min(PIECE // (steps[-1] * arms.count), -(-len(streams) // machine.cores())))

    def play_piece(start: int) -> None:
        runs = slice(start, start + size)
        play(_memory(rule, arms), arms.world(), streams[runs], steps, regrets[runs], bests[runs])

    with ThreadPoolExecutor(machine.cores()) as pool:
        list(pool.map(play_piece, range(0, len(streams), size)))
    band = half_interval(regrets.std(0, ddof=1), len(streams)) if len(streams) > 1 else np.zeros(len(steps))
    best = bests.mean(0)
    return Regret(
        regrets.mean(0), band, best / np.diff(steps, prepend=0), best.sum() / steps[-1], regrets[:, -1].copy()
    )


def _tell_of_compiling() -> None:
    Display(progress=False).notice("Compiling the bandit rules. It takes up to a minute, once; later runs reuse it.")


def _play(memory: Memory, world: World, streams: Array, steps: Array, regrets: Array, bests: Array) -> None:
    # The same call each time. Knowing the condition, the compiler strips each copy of all that it does not need.
    is_plain = len(memory.room) == 0 and len(world.context) == 0 and len(memory.window_arms) == 0
    if is_plain and memory.knobs.rule == MEANS:  # noqa: SIM114
        _play_runs(memory, world, streams, steps, regrets, bests)
    elif is_plain and memory.knobs.rule == UCB:
        _play_runs(memory, world, streams, steps, regrets, bests)
    else:
        _play_runs(memory, world, streams, steps, regrets, bests)


@jitted
def _play_runs(memory: Memory, world: World, streams: Array, steps: Array, regrets: Array, bests: Array) -> None:
    context, moves = world.context[: len(memory.room)], world.drift > 0 or len(world.context) > 0
    for run in range(len(streams)):
        world.stream[0], world.reward_stream[0], memory.stream[0] = streams[run, 0], streams[run, 1], streams[run, 2]
        forget(memory)
        begin(world)
        regret, best, done = 0.0, 0.0, 0
        for point in range(len(steps)):
            hits = 0
            for step in range(done, steps[point]):
                if moves or step == 0:
                    best = move(world)
                arm = choose(memory, context, 0)
                learn(memory, arm, pull(world, arm), context)
                regret += best - world.means[arm]
                hits += world.means[arm] == best
            regrets[run, point], bests[run, point], done = regret, hits, steps[point]
