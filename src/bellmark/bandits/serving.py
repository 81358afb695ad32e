"""A bandit for a live product: named arms, late rewards, threads, a log and a file."""

import itertools
import os
import secrets
import threading
import weakref
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np

from bellmark.bandits import log_file, storing
from bellmark.bandits.contexts import LOG_COLUMNS, Context, Layout, as_float, read_context
from bellmark.bandits.memory import Array, Memory
from bellmark.bandits.rules import choose, learn, new_memory
from bellmark.bandits.settings import MOST_ARMS, SERVING_FLOOR, check_seed, parse_rule
from bellmark.core.agent_file import AgentRecord
from bellmark.core.draws import new_stream
from bellmark.core.errors import BellmarkError, some_names
from bellmark.core.files import reading, user_path
from bellmark.core.native import native
from bellmark.tables.writer import as_read

Arm = str | int
PathLike = str | os.PathLike[str]
# Posterior draws behind each of Thompson's choices, and behind the chances that it reports.
DRAWS_TO_CHOOSE, DRAWS_TO_REPORT = 8, 20_000
OF_ONE_PROCESS = ("_lock", "_saving", "_choose", "_learn")


class _Pair(NamedTuple):
    arm: Arm
    propensity: float


class Choice(_Pair):
    """An arm and the chance with which it was chosen. It also keeps the context, for `update`."""

    context: Context | None = None


class Bandit:
    """Chooses among named arms and learns from their rewards. Any number of threads may share one.

    Args:
        rule: Such as "thompson", "ucb1" or "linucb".
        arms: Their names, as text or whole numbers; or how many there are.
        seed: Makes the choices repeat. Without one they are fresh, also each time that a saved bandit is loaded.
        log: A CSV file to which each reward is added, with its arm, propensity and context.
        settings: The rule's own, and `floor`, the share of choices made at random (5% unless given).
    """

    def __init__(
        self,
        rule: str,
        arms: int | Iterable[Arm],
        *,
        seed: int | None = None,
        log: PathLike | None = None,
        **settings: Any,
    ) -> None:
        self.settings = parse_rule(rule, **settings)
        if "floor" not in self.settings.model_fields_set:
            self.settings = self.settings.updated(floor=SERVING_FLOOR)
        if seed is not None:
            check_seed(seed)
        if isinstance(arms, str | set | frozenset) or not isinstance(arms, Integral | Iterable):
            raise BellmarkError(f"Give the arms as a list of names, or say how many there are, not {arms!r:.60}.")
        self._names = _checked(range(min(int(arms), MOST_ARMS + 1)) if isinstance(arms, Integral) else arms)
        self._numbers = {name: number for number, name in enumerate(self._names)}
        self._is_seeded = seed is not None
        self._log = None if log is None else log_file.checked(user_path(log)).absolute()
        self._layout: Layout | None = None
        stream = new_stream(int(seed or 0), "bandit")
        self._memory = new_memory(self.settings, np.ones(len(self._names), bool), 0, stream)
        self._start()

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            state = {name: value for name, value in vars(self).items() if name not in OF_ONE_PROCESS}
            return state | {"_numbers": dict(self._numbers), "_memory": _copied(self._memory)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._memory = _copied(self._memory)  # joblib hands large arrays over read-only.
        self._start()

    def __repr__(self) -> str:
        return (
            f"<Bandit {self.settings.rule}: {some_names(self.arms, len(self.arms))}; {self._memory.seen[0]:,} rewards>"
        )

    @property
    def arms(self) -> list[Arm]:
        """Those that are not retired."""
        with self._lock:
            return [name for name, offered in zip(self._names, self._memory.offered, strict=True) if offered]

    @property
    def counts(self) -> dict[Arm, float]:
        """Each arm's rewards so far, less what a discount or window has forgotten."""
        with self._lock:
            return dict(zip(self._names, self._memory.counts.tolist(), strict=True))

    @property
    def means(self) -> dict[Arm, float]:
        """The mean of those rewards, for each arm that has any."""
        with self._lock:
            known = zip(self._names, self._memory.means.tolist(), self._memory.counts, strict=True)
            return {name: mean for name, mean, count in known if count > 0}

    def choose(self, context: Any = None) -> Choice:
        """A context is a mapping from names to numbers and text, or a sequence of them."""
        read = read_context(context)
        with self._lock:
            self._layout, self._memory, features = self._ready_for(read)
            number = self._choose(self._memory, features, DRAWS_TO_CHOOSE)
            choice = Choice(self._names[number], min(self._memory.chances.item(number), 1.0))
        choice.context = read
        return choice

    def probabilities(self, context: Any = None) -> dict[Arm, float]:
        """Each arm's chance of being chosen now. Thompson's are estimated from 20,000 draws."""
        read = read_context(context)
        with self._lock:
            _, memory, features = (
                self._ready_for(read) if self.settings.is_contextual else (None, self._memory, np.zeros(0))
            )
            self._choose(memory._replace(stream=new_stream(0, "report")), features, DRAWS_TO_REPORT)
            chances = zip(self._names, memory.chances.tolist(), memory.offered, strict=True)
            return {name: chance for name, chance, offered in chances if offered}

    def update(self, choice: Any, reward: Any, context: Any = None, propensity: Any = None) -> None:
        """Learns one reward, or a list of them, at any time after the choices. If any is refused, nothing changes.

        Args:
            choice: What `choose` gave, or an arm's name; or a list of either.
            reward: A number, or a list with one for each choice.
            context, propensity: Those of the choice, where only the arm's name is given; or lists of them.
        """
        is_pair = isinstance(choice, tuple) and isinstance(reward, float | Real | np.bool_)
        if is_pair or isinstance(choice, Choice | str | Integral) or not isinstance(choice, Iterable):
            rows = [self._row(choice, reward, context, propensity)]
        else:
            choices = list(choice)
            others = (_one_each(values, len(choices)) for values in (reward, context, propensity))
            rows = [self._row(*row) for row in zip(choices, *others, strict=True)]
        if not rows:
            return
        arms, rewards, _, contexts = zip(*rows, strict=True)
        with self._lock:
            numbers, layout = np.array([self._number(arm) for arm in arms], np.int64), self._layout_for(contexts)
            memory = self._resized(self._memory.offered, layout)
            if layout is not None and self.settings.is_contextual:
                features = np.array([layout.features(context) for context in contexts])
            else:
                features = np.zeros((len(rows), 0))
            if self._log is not None and layout is not None:
                lines = [(*row[:3], *(row[3][name] for name in layout.is_category)) for row in rows]
                log_file.append(self._log, (*LOG_COLUMNS, *layout.is_category), lines)
            self._layout, self._memory = layout, memory
            self._learn(memory, numbers, np.array(rewards), features)

    def add_arm(self, arm: Arm) -> None:
        """A retired arm comes back with what it had learned."""
        with self._lock:
            [arm] = _checked([arm])
            names = self._names if arm in self._numbers else _checked([*self._names, arm])
            offered = np.append(self._memory.offered, np.zeros(len(names) - len(self._names), bool))
            if offered[number := self._numbers.get(arm, len(self._names))]:
                raise BellmarkError(f"This bandit already has the arm {arm!r}.")
            offered[number] = True
            self._memory = self._resized(offered, self._layout)
            self._names, self._numbers[arm] = names, number

    def retire_arm(self, arm: Arm) -> None:
        """It is chosen no more. Rewards still on their way are accepted."""
        with self._lock:
            offered = self._memory.offered.copy()
            offered[self._number(arm)] = False
            if not offered.any():
                raise BellmarkError(f"{arm!r} is the last arm. Add another before you retire it.")
            self._memory = self._resized(offered, self._layout)

    def record(self) -> AgentRecord:
        with self._lock:
            return storing.record(self.settings, self._names, self._layout, self._memory, self._is_seeded)

    def save(self, path: PathLike) -> None:
        with self._saving:  # Or an older state could land last.
            self.record().write(user_path(path))

    @classmethod
    def load(cls, path: PathLike, *, log: PathLike | None = None) -> Self:
        """A file never names a log, so give it again."""
        file = user_path(path)
        record = AgentRecord.read(file)
        if not storing.is_bandit(record):
            raise BellmarkError(f"{file} holds an agent, but not a bandit.")
        with reading(file):
            settings, layout = dict(record.description["settings"]), record.description["context"]
            names = _checked(record.description["arms"])
            offered = storing.offered(record, len(names))
            # With the retired arms too, there may be more than a planning rule takes.
            bandit = cls(settings.pop("rule"), list(itertools.compress(names, offered)), log=log, **settings)
            bandit._names, bandit._numbers = names, {name: number for number, name in enumerate(names)}
            bandit._layout = None if layout is None else Layout.from_json(layout)
            bandit._memory = bandit._resized(offered, bandit._layout)
            bandit._is_seeded = storing.restore(record, bandit._memory)
        return bandit

    def frozen(self) -> tuple[list[Arm], Layout | None, Memory]:
        """A copy of all that its choices depend on."""
        with self._lock:
            return self._names, self._layout, _copied(self._memory)

    def _row(self, choice: Any, reward: Any, context: Any, propensity: Any) -> tuple[Any, float, Any, Context]:
        read = None
        if isinstance(choice, tuple | list) and len(choice) == 2:
            read, (choice, propensity) = getattr(choice, "context", None), choice
        if type(reward) is not float and not isinstance(reward, Real | np.bool_):
            raise BellmarkError(f"A reward must be a number, not {reward!r:.60}. Nothing was learned.")
        if not self.settings.takes(reward := as_float(reward)):
            raise BellmarkError(f"Nothing was learned: {self.settings.refusal(reward)}.")
        if self._log is not None:
            if not (isinstance(propensity, Real) and 0 < float(propensity) <= 1):
                raise BellmarkError(
                    "The log needs each choice's propensity, above 0 and at most 1. Pass `update` the whole choice, or "
                    "give propensity=. Nothing was learned."
                )
            propensity = float(propensity)
        return (
            choice,
            reward,
            propensity,
            read if context is None and read is not None else read_context(context),
        )

    def _number(self, arm: Any) -> int:
        if not isinstance(arm, str | Integral) or arm not in self._numbers:
            raise BellmarkError(
                f"There is no arm {arm!r:.60}. The arms are {some_names(self._names, len(self._names))}."
            )
        return self._numbers[arm]  # type: ignore[index]

    def _ready_for(self, context: Context) -> tuple[Layout | None, Memory, Array]:
        layout = self._layout_for([context])
        features = layout.features(context) if layout is not None and self.settings.is_contextual else []
        return layout, self._resized(self._memory.offered, layout), np.array(features, float)

    def _start(self) -> None:
        self._become_apart()
        self._choose = native(_choose, self._memory, np.zeros(0), 0)
        self._learn = native(_learn_each, self._memory, np.zeros(0, np.int64), np.zeros(0), np.zeros((0, 0)))
        _living.add(self)

    def _become_apart(self) -> None:
        """Locks and draws of its own, or a server's workers would all make the same choices."""
        self._lock, self._saving = threading.Lock(), threading.Lock()
        if not self._is_seeded:
            self._memory.stream[:] = new_stream(secrets.randbits(64), "bandit")

    def _layout_for(self, contexts: Sequence[Context]) -> Layout | None:
        """Contexts matter only to a linear rule, or to the log."""
        if self._log is None and not self.settings.is_contextual:
            return self._layout
        if self.settings.is_contextual and not contexts[0]:
            raise BellmarkError(
                f"{self.settings.rule} needs a context: pass one to `choose`, and its choice to `update`."
            )
        layout = self._layout or Layout.of(contexts[0])
        for context in contexts:
            layout.check(context)
            layout = layout.grown(context) if self.settings.is_contextual else layout
        return layout

    def _resized(self, offered: Array, layout: Layout | None) -> Memory:
        """A new feature was 0 in every context so far, so zeros are its true statistics."""
        old, features = self._memory, len(layout.places) if layout else 0
        if offered is old.offered and features == len(old.room):
            return old
        new = new_memory(self.settings, offered, features, old.stream)
        for name, part in old.learned().items():
            getattr(new, name)[tuple(map(slice, part.shape))] = part
        if features > (before := len(old.room)):
            for squares in (new.covariances, new.factors):  # The reward's row is always the last.
                squares[:, [before, features]] = squares[:, [features, before]]
        return new


def _after_a_fork() -> None:
    for bandit in _living:
        bandit._become_apart()


_living: weakref.WeakSet[Bandit] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_a_fork)


def _checked(arms: Iterable[Any]) -> list[Arm]:
    names = [int(arm) if isinstance(arm, Integral) else str(arm) if isinstance(arm, str) else arm for arm in arms]
    if not 0 < len(names) <= MOST_ARMS:
        raise BellmarkError(f"A bandit has from 1 to {MOST_ARMS:,} arms.")
    seen = set()
    for name in names:
        if not isinstance(name, str | int) or not (logged := as_read(str(name))):
            raise BellmarkError(f"An arm's name must be a whole number, or text that is not blank, not {name!r:.60}.")
        if logged in seen:
            raise BellmarkError(f"Two arms would both be {logged!r:.60} in a log. Give each a name of its own.")
        seen.add(logged)
    return names


def _copied(memory: Memory) -> Memory:
    return Memory(memory.knobs, *map(np.array, memory[1:]))


def _one_each(values: Any, count: int) -> Iterable[Any]:
    if values is None:
        return [None] * count
    if hasattr(values, "to_dict") and hasattr(values, "columns"):
        values = values.to_dict("records")
    if isinstance(values, str | dict) or not isinstance(values, Iterable) or len(values := list(values)) != count:
        raise BellmarkError(
            f"With {count:,} choices, the rewards, contexts and propensities are lists of {count:,} too."
        )
    return values


def _choose(memory: Memory, context: Array, draws: int) -> int:
    return choose(memory, context, draws)


def _learn_each(memory: Memory, arms: Array, rewards: Array, contexts: Array) -> None:
    for row in range(len(arms)):
        learn(memory, arms[row], rewards[row], contexts[row])
