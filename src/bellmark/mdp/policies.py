"""A user's policy, in any of its forms, as a chance for each of a model's pairs."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from bellmark.core.errors import BellmarkError
from bellmark.core.files import user_path
from bellmark.mdp import from_table
from bellmark.mdp.assembly import ROUNDED_SUM
from bellmark.mdp.dynamics import Array, Dynamics
from bellmark.mdp.from_arrays import number, numbers
from bellmark.mdp.model import MDP
from bellmark.mdp.problem import Rounding, largest, mean_rewards
from bellmark.tables.reader import open_table
from bellmark.tables.writer import as_typed

COLUMNS = {
    "state": from_table.STATE,
    "action": (*from_table.ACTION, "policy", "greedyaction"),
    "probability": from_table.PROBABILITY,
}
CHANGING = "This policy changes from step to step, and only a fixed one can be evaluated."
FORMS = '"uniform", a table file, a dict by state, one action for each state, or a (states, actions) array of chances'


def chances(mdp: MDP, policy: Any, partial: bool = False) -> Array:
    """A `partial` policy may leave states out, and their pairs get 0."""
    model, ending = mdp.parts.dynamics, mdp.parts.pair_actions < 0
    if isinstance(policy, str) and policy.lower() == "uniform":
        weights = 1 / np.diff(model.first_pair)[model.owners]
    elif isinstance(policy, str | os.PathLike):
        weights = _from_file(mdp, user_path(policy))
    elif isinstance(policy, Mapping):
        weights = _from_dict(mdp, policy)
    else:
        if (schedule := getattr(policy, "schedule", None)) is not None and (schedule != schedule[0]).any():
            raise BellmarkError(CHANGING)
        weights = _from_array(mdp, getattr(policy, "policy", policy))
    weights[ending] = 1
    for pair in np.flatnonzero(~(weights >= 0))[:1]:
        raise BellmarkError(
            f"The policy gives state {mdp.states[model.owners[pair]]!r:.60} a chance of {weights[pair]:g}."
        )
    sums = np.bincount(model.owners, weights)
    if partial:
        sums[sums == 0] = 1
    elif (sums == 0).any():
        raise BellmarkError(f"The policy gives no action for {mdp.named(sums == 0)}.")
    for state in np.flatnonzero(abs(sums - 1) > ROUNDED_SUM)[:1]:
        raise BellmarkError(f"The policy's chances in state {mdp.states[state]!r:.60} sum to {sums[state]:.6g}, not 1.")
    return weights / sums[model.owners]


def process_under(mdp: MDP, policy: Any) -> tuple[Dynamics, Rounding]:
    model, rounding, weights = mdp.parts.dynamics, mdp.parts.rounding, chances(mdp, policy)
    taken = np.flatnonzero(weights)
    if len(taken) == model.size:
        return model.following(taken.astype(np.uint32)), rounding
    owners = model.owners[taken]
    mixing = sparse.csr_array((weights[taken], (owners, taken)), shape=(model.size, len(weights)))
    rewards, cancelled = mean_rewards(mixing @ model.rewards, mixing @ abs(model.rewards), np.bincount(owners))
    terms = int((np.bincount(owners, model.lengths[taken]) + np.bincount(owners)).max())
    process = Dynamics.of(np.arange(model.size), mixing @ model.matrix, rewards)
    return process, Rounding(max(terms, rounding.terms), largest(rewards), rounding.cancelled + cancelled)


def _from_dict(mdp: MDP, policy: Mapping[Any, Any]) -> Array:
    weights, terminal = np.zeros(len(mdp.parts.pair_actions)), mdp.is_terminal
    for state, choice in policy.items():
        if not terminal[mdp.index(state)]:
            for action, chance in choice.items() if isinstance(choice, Mapping) else [(choice, 1)]:
                if chance := number(chance, "A policy's chances"):
                    weights[mdp.pair(state, action)] += chance
    return weights


def _from_array(mdp: MDP, policy: Any) -> Array:
    if sparse.issparse(policy):
        policy = policy.toarray()
    elif isinstance(policy, Collection) and not isinstance(policy, np.ndarray):
        policy = list(policy)
    misfit = BellmarkError(f"A policy for these {len(mdp.states):,} states is {FORMS}.")
    if not (isinstance(policy, list) or np.ndim(policy)) or len(policy) != len(mdp.states):
        raise misfit
    if isinstance(policy[0], list | np.ndarray):
        table = numbers(policy, "A policy's chances")
        if table.shape != (len(mdp.states), len(mdp.actions)):
            raise BellmarkError(f"The policy has shape {table.shape}, not {(len(mdp.states), len(mdp.actions))}.")
        state, action = np.nonzero(table)
        return _placed(mdp, state, action, table[state, action])
    live = np.flatnonzero(~mdp.is_terminal)
    names = policy.tolist() if isinstance(policy, np.ndarray) else policy
    taken = [names[index] for index in live.tolist()]
    try:
        places = {name: mdp.action_index(name) for name in dict.fromkeys(taken)}
    except TypeError:
        raise misfit from None
    return _placed(mdp, live, np.array([places[name] for name in taken]), np.ones(len(live)))


def _from_file(mdp: MDP, path: Path) -> Array:
    with open_table(path, COLUMNS, ("state", "action"), None, context=("state",)) as table:
        if "action_at_step_2" in table.header:
            raise BellmarkError(CHANGING)

        def places(column: str, find: Any) -> Array:
            names, (codes,) = table.names(column, blank=column == "action")
            found = np.full(len(names), -1)
            for code, name in enumerate(names):
                try:
                    found[code] = as_typed(name, find) if name else -1
                except BellmarkError as error:
                    raise table.fault(int(np.argmax(codes == code)), str(error).removesuffix(".")) from None
            return found[codes]

        state, action = places("state", mdp.index), places("action", mdp.action_index)
        weights = table.numbers("probability")[0] if "probability" in table else np.ones(len(state))
    return _placed(mdp, state[action >= 0], action[action >= 0], weights[action >= 0])


def _placed(mdp: MDP, state: Array, action: Array, weights: Array) -> Array:
    """Chances given by the indices of state and action, moved to their pairs."""
    kept = ~mdp.is_terminal[state] & (weights != 0)
    state, action, count = state[kept], action[kept], len(mdp.actions) + 1
    keys = mdp.parts.dynamics.owners.astype(np.int64) * count + mdp.parts.pair_actions + 1
    wanted = state.astype(np.int64) * count + action + 1
    pairs = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    for index in np.flatnonzero(keys[pairs] != wanted)[:1]:
        mdp.pair(mdp.states[state[index]], mdp.actions[action[index]])  # It raises, naming the actions there are.
    return np.bincount(pairs, weights[kept], len(keys)).astype(float)
