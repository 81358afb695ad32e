"""The two speeds: a loop in Python around any environment's `step`, and a compiled one on a known model."""

import functools
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from bellmark.classic.acting import Actor, beginner, responder
from bellmark.classic.coding import Coding
from bellmark.classic.rules.rule import Rule
from bellmark.classic.simulation import Dice, dice_of, simulator
from bellmark.core.draws import new_stream
from bellmark.core.errors import BellmarkError
from bellmark.core.native import jitted, native
from bellmark.core.protocols import State
from bellmark.envs.known import KnownWorld
from bellmark.envs.walker import BETWEEN_EPISODES, Sight, Walker
from bellmark.runs.plan import Setup
from bellmark.runs.policies import GivenPolicy

Array = np.ndarray
# The policy to evaluate and the one to act by, or neither.
Policies = tuple[GivenPolicy, ...]


class Loop(Protocol):
    def run(self, last_step: int, last_episode: int) -> None: ...

    def state(self) -> State: ...

    def load_state(self, state: State) -> None: ...

    def close(self) -> None: ...


class PythonLoop:
    def __init__(self, actor: Actor, rule: Rule, coding: Coding, policies: Policies, setup: Setup) -> None:
        self._actor, self._rule, self._coding, self._policies, self._setup = actor, rule, coding, policies, setup
        self._no_policy = np.zeros((0, 0))
        sight = np.zeros(1, np.float32), np.zeros(1, bool), self._no_policy
        begin, respond, _ = _functions(rule.choose, rule.learn, rule.looks_ahead)
        self._respond = native(respond, actor, rule.memory, 0.0, False, False, *sight, on_compile=_told(setup))
        self._begin = native(begin, actor, rule.memory, *sight)
        self._walker = Walker(setup.source, setup.seed, self._see, rule.amounts)

    def run(self, last_step: int, last_episode: int) -> None:
        now = self._actor.now[0]

        def place() -> str:
            in_episode = (
                "its reset" if now["action"] == BETWEEN_EPISODES else f"step {now['length'] + 1:,} of an episode"
            )
            return f"{in_episode} (step {now['steps'] + 1:,} of the run)"

        starting = functools.partial(self._begin, self._actor, self._rule.memory)
        responding = functools.partial(self._respond, self._actor, self._rule.memory)
        limits = last_step - int(now["steps"]), last_episode - int(now["episodes"])
        self._walker.walk(starting, responding, int(now["action"]), *limits, place)

    def state(self) -> State:
        return self._walker.state()

    def load_state(self, state: State) -> None:
        now = self._actor.now[0]
        if not self._walker.load_state(state, int(now["length"])):
            now["action"] = BETWEEN_EPISODES
            self._setup.notify(
                "The environment could not be restored from its seed and actions, so it starts a new episode. "
                "All that was learned is whole."
            )

    def close(self) -> None:
        self._walker.close()

    def _see(self, row: Array, legal: Array) -> Sight:
        if not self._policies:
            return self._coding.row(row), legal, self._no_policy
        given = np.array([policy.chances(row, legal) for policy in dict.fromkeys(self._policies)])[[0, -1]]
        return self._coding.row(row), legal, _covered(given)


class CompiledLoop:
    def __init__(self, actor: Actor, rule: Rule, coding: Coding, policies: Policies, setup: Setup) -> None:
        assert setup.source.known is not None
        self._actor, self._rule, self._coding, self._policies = actor, rule, coding, policies
        self._first, self._time_limit = setup.source.known, setup.source.time_limit or 0
        self._stream, self._state, self._began_at = new_stream(setup.seed, "environment"), 0, 0
        self._dice, self._given = self._enter(self._first)
        *_, simulate = _functions(rule.choose, rule.learn, rule.looks_ahead)
        arguments = actor, rule.memory, self._dice, self._given, self._stream, 0, (0, 0, 0)
        self._simulate = native(simulate, *arguments, on_compile=_told(setup))

    def run(self, last_step: int, last_episode: int) -> None:
        now, limits = self._actor.now[0], (last_step, last_episode, self._time_limit)
        if now["action"] == BETWEEN_EPISODES and now["steps"] >= self._dice.changes_at:
            self._began_at = int(now["steps"])
            self._dice, self._given = self._enter(self._first.phase(self._began_at))
        world = self._dice, self._given, self._stream
        self._state = self._simulate(self._actor, self._rule.memory, *world, self._state, limits)

    def state(self) -> State:
        return {"stream": self._stream, "state": self._state, "began_at": self._began_at}

    def load_state(self, state: State) -> None:
        self._stream[:], self._began_at = state["stream"], state["began_at"]
        self._state = range(len(self._dice.rows))[state["state"]]
        self._dice, self._given = self._enter(self._first.phase(self._began_at))

    def close(self) -> None:
        pass

    def _enter(self, world: KnownWorld) -> tuple[Dice, Array]:
        dice = dice_of(world, self._actor.habits.exploring_starts)
        if self._coding.is_own:
            seen = self._coding.rows(world.rows[world.playable])
            rows = np.zeros((len(world.rows), seen.shape[1]), np.float32)
            rows[world.playable] = seen
            dice = dice._replace(rows=rows)
        if not self._policies:
            return dice, np.zeros((1, 0, 0))
        return dice, _covered(np.stack([policy.in_each_state(world) for policy in self._policies], axis=1))


@functools.cache
def _functions(choose: Callable[..., None], learn: Callable[..., None], looks_ahead: bool) -> tuple[Any, Any, Any]:
    begin, respond = beginner(choose), responder(choose, learn, looks_ahead)
    return begin, respond, simulator(jitted(begin), jitted(respond))


def _told(setup: Setup) -> Callable[[], None]:
    return lambda: setup.notify("Compiling this learner. It takes up to 20 s, once; later runs reuse it.")


def _covered(given: Array) -> Array:
    if ((given[..., 0, :] > 0) & (given[..., 1, :] == 0)).any():
        raise BellmarkError(
            "The policy takes an action that the behaviour never does, so its value cannot be learned from that "
            "behaviour. Give every such action some chance."
        )
    return given
