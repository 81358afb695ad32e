"""What `solve` returns."""

import functools
import itertools
import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from bellmark.core import files, machine
from bellmark.core.displayed import Displayed
from bellmark.core.errors import BellmarkError
from bellmark.core.files import user_path
from bellmark.mdp import graphs
from bellmark.mdp.average_reward import SAME_GAIN
from bellmark.mdp.convergence import Result
from bellmark.mdp.dynamics import Array
from bellmark.mdp.model import MDP
from bellmark.mdp.problem import largest
from bellmark.mdp.settings import SolveSettings
from bellmark.tables import writer


class Solution(Displayed):
    """Every array is in the order of `mdp.states`, and in the model's own units: costs stay costs.

    Attributes:
        values: Under the average reward, each state's gain.
        error_bound: No value is further than this from the exact one.
        converged: Whether that is within the tolerance.
        sweeps: If recorded, row k holds the values after k sweeps or improvements.
        bias: Under the average reward, how much more a start in each state collects than one in a reference state.
        evaluated: Whether these are a given policy's values. `policy` is then the one that is greedy on them.
    """

    def __init__(
        self,
        mdp: MDP,
        settings: SolveSettings,
        result: Result,
        later: Array | None = None,
        schedule: Array | None = None,
        evaluated: bool = False,
        recorded: Callable[[int], Solution] | None = None,
    ) -> None:
        """`later` is what next states are worth, if not the values; `schedule` the solver's own pairs for each step.

        `recorded` solves again, keeping so many sweeps.
        """
        self.mdp, self.settings, self.evaluated = mdp, settings, evaluated
        self._result, self._later, self._schedule = result, result.values if later is None else later, schedule
        self._recorded = recorded
        self._sign = -1.0 if settings.minimize else 1.0
        self.method, self.iterations = settings.method, result.iterations
        self.error_bound = float(result.error_bound)
        self.converged = self.error_bound <= settings.tolerance
        self.values = self._shown(result.values)
        self.bias = self._shown(self._later) if settings.average else None
        self.sweeps = self._shown(np.array(result.history)) if settings.record else None
        self.notices: list[str] = []

    @functools.cached_property
    def policy(self) -> Array:
        """Each state's action. A terminal state has -1 if the actions are numbered from 0, and otherwise None."""
        return self._action_names(self._pairs)

    @functools.cached_property
    def schedule(self) -> Array | None:
        """With a horizon, row t is the policy after t steps. `policy` is its first row."""
        return self._action_names(self._schedule) if self.settings.horizon and self._schedule is not None else None

    @functools.cached_property
    def optimal_actions(self) -> list[list[Any]]:
        """For each state, every action that the error bound cannot tell from the best."""
        parts = self.mdp.parts
        tied = np.flatnonzero(self.tied & (parts.pair_actions >= 0))
        names = [self.mdp.actions[number] for number in parts.pair_actions[tied].tolist()]
        edges = np.searchsorted(tied, parts.dynamics.first_pair[: len(self.values) + 1]).tolist()
        return [names[first:stop] for first, stop in itertools.pairwise(edges)]

    @functools.cached_property
    def action_values(self) -> Array:
        """q as (states, actions), with NaN where a state lacks the action."""
        parts, shape = self.mdp.parts, (len(self.mdp.states), len(self.mdp.actions))
        machine.require_memory(8 * math.prod(shape), "A table of every state and action", "Use q(state) instead.")
        table, real = np.full(shape, np.nan), parts.pair_actions >= 0
        table[parts.dynamics.owners[real], parts.pair_actions[real]] = self._sign * self._q[real] + 0.0
        return table

    @property
    def gain(self) -> float | None:
        """Under the average reward, the one value that all states share, if they do."""
        return float(self.values[0]) if self.settings.average and np.ptp(self.values) <= 2 * self.error_bound else None

    @property
    def start_value(self) -> float | None:
        return None if self.mdp.start is None else float(self.mdp.start @ self.values)

    @property
    def criterion(self) -> str:
        asked, amount = self.settings, "cost" if self.settings.minimize else "reward"
        if asked.average:
            return f"average {amount} a step"
        span = f" over {asked.horizon:,} steps" if asked.horizon else ""
        return (
            f"total {amount}{span} at gamma 1" if asked.gamma in (None, 1) else f"{amount}{span} at gamma {asked.gamma}"
        )

    @functools.cached_property
    def tied(self) -> Array:
        """The mask of the model's pairs that are best or tie with the best."""
        model, scores = self.mdp.parts.dynamics, self._scores
        return scores >= (scores[model.choose(scores)] - self._margin)[model.owners]

    def tied_in(self, index: int) -> list[Any]:
        """One entry of `optimal_actions`."""
        pairs = self.mdp.pairs_of(index)
        return [
            self.mdp.actions[number] for number in self.mdp.parts.pair_actions[pairs][self.tied[pairs]] if number >= 0
        ]

    def value(self, state: Any) -> float:
        return float(self.values[self.mdp.index(state)])

    def action(self, state: Any) -> Any:
        number = self.mdp.parts.pair_actions[self._pairs[self.mdp.index(state)]]
        return self.mdp.actions[number] if number >= 0 else None

    def q(self, state: Any) -> dict[Any, float]:
        """The value of taking each of a state's actions first."""
        values = self._sign * self._q[self.mdp.pairs_of(self.mdp.index(state))] + 0.0
        return dict(zip(self.mdp.actions_in(state), values.tolist(), strict=False))

    def after(self, sweeps: int) -> Solution:
        """The values after so many sweeps, with the policy that is greedy on them. Unless recorded, they are redone."""
        if not isinstance(sweeps, int | np.integer) or sweeps < 0:
            raise BellmarkError(f"Sweeps are counted from 0, so there is none after {sweeps!r:.60}.")
        if self.settings.average or self._recorded is None:
            raise BellmarkError("This solution has no sweeps of values.")
        history = self._result.history
        if not history or (sweeps >= len(history) and self._result.capped):
            return self._recorded(int(sweeps)).after(sweeps)
        if self.settings.horizon and sweeps > self.settings.horizon:
            raise BellmarkError(f"A horizon of {self.settings.horizon:,} takes only that many sweeps.")
        values = history[min(sweeps, len(history) - 1)]
        bound = largest(values - self._result.values) + self.error_bound
        result = Result(values, bound, min(sweeps, len(history) - 1), capped=True)
        return Solution(self.mdp, self.settings.updated(record=False), result, evaluated=self.evaluated)

    def columns(self) -> dict[str, list[Any]]:
        """The table that `save` writes."""
        names = list(map(str, self.mdp.states))
        table: dict[str, list[Any]] = {"state": names, "value": self.values.tolist()}
        if self.bias is not None:
            table["bias"] = self.bias.tolist()
        if len(self.mdp.actions) > 1:
            prefix = "greedy" if self.evaluated else "optimal"
            table["greedy_action" if self.evaluated else "action"] = self._texts(self._pairs)
            table[f"{prefix}_actions"] = [" | ".join(map(str, actions)) for actions in self.optimal_actions]
            if self.settings.horizon and self._schedule is not None:
                table |= {f"action_at_step_{step}": self._texts(row) for step, row in enumerate(self._schedule[1:], 2)}
        return table

    def to_json(self) -> dict[str, Any]:
        names = list(map(str, self.mdp.states))

        def by_state(items: Any) -> dict[str, Any]:
            return dict(zip(names, items, strict=True))

        actions = [name if isinstance(name, int) else str(name) for name in self.mdp.actions] + [None]
        plain = dict(zip(self.mdp.actions, actions, strict=False))

        def policy_of(pairs: Array) -> dict[str, Any]:
            return by_state(actions[number] for number in self.mdp.parts.pair_actions[pairs[: len(names)]].tolist())

        data = {
            "values": by_state(self.values.tolist()),
            "policy": policy_of(self._pairs),
            "optimal_actions": by_state([plain[name] for name in tied] for tied in self.optimal_actions),
            "error_bound": self.error_bound if math.isfinite(self.error_bound) else None,
            "converged": self.converged,
            "criterion": self.criterion,
            **{name: getattr(self.settings, name) for name in ("gamma", "horizon", "average", "minimize", "method")},
            "iterations": self.iterations,
            "evaluated": self.evaluated,
            "start_value": self.start_value,
            "terminal_states": list(map(str, self.mdp.terminal_states)),
            "notices": [*self.mdp.notices, *self.notices],
        }
        if self.bias is not None:
            data |= {"gain": self.gain, "bias": by_state(self.bias.tolist())}
        if self.settings.horizon and self._schedule is not None:
            data["schedule"] = list(map(policy_of, self._schedule))
        if self.sweeps is not None:
            data["sweeps"] = list(map(by_state, self.sweeps.tolist()))
        return data

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .csv, .tsv, .xlsx or .json."""
        file = user_path(path)
        if file.suffix.lower() == ".json":
            files.write_json(file, self.to_json())
        else:
            writer.write(file, self.columns())

    def __repr__(self) -> str:
        return f"<Solution for {len(self.values):,} states: {self.criterion}, error at most {self.error_bound:.1e}>"

    def _shown(self, values: Array) -> Array:
        return self._sign * values[..., : len(self.mdp.states)] + 0.0  # Adding zero turns -0.0 into 0.0.

    @functools.cached_property
    def _q(self) -> Array:
        model, gamma = self.mdp.parts.dynamics, self.settings.gamma
        signed = model.paying(-model.rewards) if self.settings.minimize else model
        q = signed.action_values(self._later, 1.0 if gamma is None else gamma)
        return q - self._result.values[model.owners] if self.settings.average else q

    @functools.cached_property
    def _scores(self) -> Array:
        if not self.settings.average:
            return self._q
        model, gain = self.mdp.parts.dynamics, self._result.values
        reach = model.without_endings().expected(gain)
        margin = 2 * self.error_bound + SAME_GAIN * largest(gain)
        return np.where(reach >= reach[model.choose(reach)][model.owners] - margin, self._q, -np.inf)

    @functools.cached_property
    def _noise(self) -> float:
        return 2 * self.mdp.parts.rounding.of(self._later, self._result.values)

    @property
    def _margin(self) -> float:
        # Values that were cut short are a picture of the method, and their ties are their own.
        trusted = not self._result.capped and math.isfinite(self.error_bound)
        return self._noise + (2 * self.error_bound if trusted else 0.0)

    @functools.cached_property
    def _pairs(self) -> Array:
        model = self.mdp.parts.dynamics
        if self._schedule is not None:
            return self._schedule[0]
        if self.settings.gamma == 1 and not self.settings.horizon:
            return graphs.quickest(model, self.tied, model.choose(self._scores))
        return model.choose(self._scores, self._noise)

    def _action_names(self, pairs: Array) -> Array:
        numbers = self.mdp.parts.pair_actions[pairs[..., : len(self.values)]]
        if self.mdp.actions == range(len(self.mdp.actions)):
            return numbers.astype(np.int64)
        return np.fromiter([*self.mdp.actions, None], object)[numbers]

    def _texts(self, pairs: Array) -> list[str]:
        texts = [*map(str, self.mdp.actions), ""]
        return [texts[number] for number in self.mdp.parts.pair_actions[pairs[: len(self.values)]].tolist()]
