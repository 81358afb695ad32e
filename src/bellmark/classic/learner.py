"""The learner of every classic algorithm: an actor, a rule and a loop."""

import functools
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bellmark.classic.acting import DECAYS, Actor, Habits, new_now
from bellmark.classic.agent import ClassicAgent, coding_for, levels, own_function
from bellmark.classic.coding import own_features
from bellmark.classic.loops import CompiledLoop, Loop, Policies, PythonLoop
from bellmark.classic.plan import LAYOUT, rule_of
from bellmark.classic.presets import BAIRD_POLICIES, BAIRD_WEIGHTS
from bellmark.classic.rules.rule import Rule
from bellmark.classic.settings import Classic, Controlling
from bellmark.core.agent_file import AgentRecord
from bellmark.core.draws import new_stream
from bellmark.core.errors import BellmarkError
from bellmark.core.protocols import Leg, Ring, State, Trial
from bellmark.envs.actions import actions_of
from bellmark.envs.known import KnownWorld
from bellmark.envs.walker import BETWEEN_EPISODES
from bellmark.exploration.rules import RULES
from bellmark.runs.agents import Agent, Interface
from bellmark.runs.checks import Checks, Truth, checks_for
from bellmark.runs.evaluation import PARALLEL_ENVS
from bellmark.runs.plan import Setup
from bellmark.runs.policies import GivenPolicy
from bellmark.runs.trained_agent import describe
from bellmark.runs.trials import Trials

SECONDS_AT_A_TIME = 0.02
# A value this many times what any return could be is no slow start.
DIVERGED = 1_000


class Insides(NamedTuple):
    world: KnownWorld
    # None between episodes.
    state: int | None
    # Both are (playable states, columns of the weights).
    estimates: np.ndarray
    traces: np.ndarray | None
    truth: Truth | None


class ClassicLearner:
    is_quick, count = True, 1

    def __init__(self, settings: Classic, setup: Setup) -> None:
        self.settings, self._setup, self._options = settings, setup, settings.options
        self._interface, self._own = Interface.of(setup.source, None), setup.given.get("features")
        self.rings: Mapping[str, Ring] = {}
        options, self._actions = self._options, actions_of(setup.source.action_space, joint=True)
        own = own_function(self._own, setup.source.state_names if setup.source.recorded else ())
        self._coding = coding_for(self._interface, options, own, self._count_features(own))
        self._values = self._coding.new_values(self._columns(), rule_of(settings).slots(options))
        self._start_weights()
        self._first_size = float(abs(self._values.weights).max())
        self._rule = self._new_rule()
        self._rows = functools.cache(lambda world: self._coding.rows(world.rows[world.playable]))
        self._actor = self._new_actor()
        self._now = self._actor.now[0]
        self._policies = self._given_policies()
        self._checks = self._new_checks()
        # Copies of Gymnasium's environments and ours are cheap. The user's own may not be.
        is_stock = all(not layer.get("code") for layer in setup.source.identity["layers"])
        parallel = PARALLEL_ENVS if is_stock and setup.source.recipe.registered else 1
        self._trials = Trials(setup.source, self, workers=0, simulated=bool(options.compiled), parallel=parallel)
        self._stride = 64
        loop = CompiledLoop if options.compiled else PythonLoop
        self._loop: Loop = loop(self._actor, self._rule, self._coding, self._policies, setup)
        self.steps = self.episodes = 0

    @property
    def longest_episode(self) -> int:
        return int(max(self._now["longest"], self._now["length"]))

    def advance(self, leg: Leg) -> None:
        now, rule, began = self._now, self._rule, time.perf_counter()
        now["progress"], now["horizon_steps"], now["horizon_episodes"] = leg.progress, *leg[3:]
        pause = rule.next_pause(self.steps)
        wanted = rule.make_room(min(self._stride, min(leg.last_step, pause) - self.steps))
        self._loop.run(self.steps + wanted, leg.last_episode)
        taken, self.steps, self.episodes = int(now["steps"]) - self.steps, int(now["steps"]), int(now["episodes"])
        # Where it stops changes nothing that it learns, so the stride may follow the clock.
        fits = int(taken * SECONDS_AT_A_TIME / (time.perf_counter() - began))
        self._stride = max(1, min(fits, 16 * self._stride))
        if self.steps == pause:
            rule.pause(self.steps)

    def evaluate(self, episodes: int, seed: int, full_length: bool, abandon: Callable[[], bool]) -> Trial | None:
        return self._trials.play(self._agent(), episodes, seed, full_length, abandon)

    def trial_cost(self, episodes: int) -> int:
        return self._trials.cost(episodes)

    def report(self) -> dict[str, float]:
        self.check_bounded()
        now, options, line = self._now, self._options, {}
        if episodes := float(now["unreported"]):
            line = {"return": float(now["returns"]) / episodes, "length": float(now["lengths"]) / episodes}
            now["unreported"] = now["returns"] = now["lengths"] = 0
        if isinstance(self.settings, Controlling) and options.exploration in ("epsilon-greedy", "softmax"):
            line["temperature" if options.exploration == "softmax" else "epsilon"] = float(now["level"])
        if options.final_step_size is not None:
            line["step_size"] = float(now["step_size"])
        if not (options.is_table or self._rule.solves):
            line["largest_value"] = float(now["largest_value"])
        return line | (self._checks.when_due(self.steps) if self._checks else {})

    def conclude(self) -> dict[str, float]:
        self._rule.conclude(self._setup.source.state_names)
        if self.steps < self._rule.next_pause(0) < 2**62:
            self._setup.notify("The budget ran out before the first fit, so the agent has learned nothing yet.")
        return self._checks.now(self.steps) if self._checks else {}

    def record(self) -> AgentRecord:
        self.check_bounded()
        weights = self._rule.learned().copy()
        if not np.isfinite(weights).all():
            self._now["largest_value"] = np.inf
            self.check_bounded()
        policy = self._policies[0] if self._policies else None
        tensors = {"weights": weights, **self._rule.tensors(), **(policy.tensors if policy else {})}
        if len(self._actor.masks) > 1 and not self._now["masks_vary"]:
            tensors["masks"] = self._actor.masks[:-1].copy()
        return AgentRecord(describe(self.settings, self._interface, self._setup, self.steps, policy), tensors)

    def state(self) -> State:
        checks = self._checks and self._checks.state()
        return {"arrays": _arrays(self._changing()), "loop": self._loop.state(), "checks": checks}

    def load_state(self, state: State) -> None:
        self._rule.make_room_for(state["arrays"]["memory"])
        _fill(_arrays(self._changing()), state["arrays"])
        self.steps, self.episodes = int(self._now["steps"]), int(self._now["episodes"])
        self._loop.load_state(state["loop"])
        if self._checks is not None:
            self._checks.load_state(state["checks"])

    def close(self) -> None:
        self._loop.close()

    def insides(self) -> Insides:
        """For a learner that runs compiled, with checks."""
        assert self._setup.source.known is not None and self._checks is not None
        loop, traces = self._loop.state(), self._rule.traces()
        world = self._setup.source.known.phase(loop["began_at"])
        state = None if self._now["action"] == BETWEEN_EPISODES else int(loop["state"])
        traces = None if traces is None else self._coding.estimate(traces, self._rows(world))[0]
        return Insides(world, state, self._estimate(world), traces, self._checks.truth(world))

    def _agent(self) -> Agent:
        return ClassicAgent(self.record(), self._own)

    def _columns(self) -> int:
        return 1 if self._options.predicts else self._actions.count

    def _new_rule(self) -> Rule:
        return rule_of(self.settings)(self._options, self._values)

    def _new_checks(self) -> Checks | None:
        options, policy = self._options, self._policies[0] if self._policies else None
        return checks_for(self._setup, options.check, options.gamma, policy, self._estimate, self._rule.solves)

    def _changing(self) -> dict[str, Any]:
        actor, values = self._actor, self._values
        parts = {name: getattr(actor, name) for name in ("now", "stream", "masks", "counts", "updates")}
        return (
            parts
            | {name: getattr(values, name) for name in ("weights", "indices", "amounts")}
            | {"memory": self._rule.memory}
        )

    def _count_features(self, own: Callable[[Any], Any] | None) -> int:
        if own is None:
            return len(BAIRD_WEIGHTS)
        first = self._interface.observations.decode(self._setup.source.random_rows(0, seed=0)[0])
        return len(own_features(own, first))

    def _start_weights(self) -> None:
        weights, options, start_from = self._values.weights, self._options, self._setup.start_from
        if start_from is not None:
            if "weights" not in start_from.tensors:
                raise BellmarkError(
                    f"The weights to start from are {start_from.description['algorithm']}'s, a network's."
                )
            Interface.from_json(start_from.description["environment"]).check_fits(self._setup.source)
            theirs, ours = start_from.description["settings"], self.settings.model_dump(mode="json")
            same = all(theirs.get(name) == ours.get(name) for name in LAYOUT)
            same &= ("policy_step_size" in theirs) == options.has_policy
            same &= start_from.description["states"] == self._setup.source.state_names
            if not same or start_from.tensors["weights"].shape != weights.shape:
                raise BellmarkError(
                    f"The weights to start from are {start_from.description['algorithm']}'s, and do not fit this run. "
                    "Both must learn the same kind of thing, with the same features and states, in the same order."
                )
            weights[:] = start_from.tensors["weights"]
        elif options.initial_value:
            weights[:, : 1 if options.has_policy else None] = self._coding.constant(options.initial_value)
        elif options.features == "baird":
            weights.T[:] = BAIRD_WEIGHTS

    def _new_actor(self) -> Actor:
        options, weights, actions = self._options, self._values.weights, self._actions.count
        first, (masks, watches_masks) = options.step_size or 0.0, self._first_masks()
        habits = Habits(
            gamma=float(options.gamma),
            predicts=options.predicts,
            greedy_target=options.greedy_target,
            exploring_starts=options.exploring_starts,
            watches_masks=watches_masks,
            needs_chances=self._rule.needs_chances or options.greedy_target,
            exploration=RULES[options.exploration],
            decay=DECAYS.index(options.decay or "linear"),
            levels=levels(options),
            step_sizes=(first, first if options.final_step_size is None else options.final_step_size),
            patience=options.patience or 0.0,
            relative_level=options.exploration == "softmax" and options.relative_temperature,
        )
        counts = (
            np.zeros(weights.shape if kept else (0, 0)) for kept in (options.exploration == "ucb", options.patience)
        )
        room = (np.zeros(actions) for _ in range(3))
        return Actor(self._values, habits, new_now(), new_stream(self._setup.seed, "learner"), masks, *counts, *room)

    def _given_policies(self) -> Policies:
        def read(name: str) -> GivenPolicy:
            if name in self._setup.given:
                given = self._setup.given[name].value
            else:
                chances = BAIRD_POLICIES.get(getattr(self._options, name))
                given = chances and (lambda _: chances)
            return GivenPolicy.of(given, self._interface, self._setup.source.known)

        if not self._options.predicts:
            return ()
        policy = read("policy")
        return policy, policy if self._options.behaviour is None else read("behaviour")

    def _estimate(self, world: KnownWorld) -> np.ndarray:
        return self._coding.estimate(self._rule.learned(), self._rows(world))[0]

    def _first_masks(self) -> tuple[np.ndarray, bool]:
        """A table's masks, as far as a known model gives them; and whether there are more to learn."""
        weights, world, actions = self._values.weights, self._setup.source.known, self._actions.count
        if not (self._options.is_table and self._interface.masked):
            return np.ones((1, actions), bool), False
        masks = np.zeros((len(weights) + 1, actions), bool)
        if world is None:
            return masks, True
        cells = self._coding.estimate(weights, self._rows(world))[1]
        masks[cells] = world.legal[world.playable]
        return masks, bool((masks[cells] != world.legal[world.playable]).any())

    def check_bounded(self) -> None:
        now, options = self._now, self._options
        horizon = min(self.steps, 1 / (1 - options.gamma)) if options.gamma < 1 else self.steps * (1 + options.planning)
        reward = float(now["largest_reward"]) + options.bonus * self.steps**0.5
        possible = reward * horizon + self._first_size * max(1, self._values.indices.shape[1])
        if not (now["largest_value"] <= DIVERGED * possible or (self._rule.solves and now["largest_value"] < np.inf)):
            mend = "Lower step_size."
            if options.behaviour is not None and not options.is_table and self.settings.algorithm != "tdc":
                mend = "Off policy, linear TD can do so at any step size; tdc and lstd do not."
            raise BellmarkError(
                f"Learning diverged by step {self.steps:,}: a value reached {now['largest_value']:.3g}, far beyond any "
                f"return. {mend}"
            )


def _arrays(value: Any) -> Any:
    """The arrays in nested tuples and dicts, as bytes, since a checkpoint holds no records."""
    if isinstance(value, np.ndarray):
        return value.reshape(-1).view(np.uint8)
    parts = value if isinstance(value, dict) else getattr(value, "_asdict", dict)()
    return {name: _arrays(part) for name, part in parts.items() if isinstance(part, np.ndarray | tuple)}


def _fill(arrays: Any, saved: Any) -> None:
    if isinstance(arrays, np.ndarray):
        arrays[:] = saved
    else:
        for name, part in arrays.items():
            _fill(part, saved[name])
