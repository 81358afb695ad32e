"""Judging a policy from a log: which policy is meant, whether the log supports it, and the estimates."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

from bellmark.bandits import estimates, support, targets
from bellmark.bandits import log as logs
from bellmark.bandits.estimates import LogEvaluation, Weights
from bellmark.bandits.features import Features
from bellmark.bandits.logger_model import LoggerModel
from bellmark.bandits.settings import RULES, BanditSettings, check_seed, one_or_several, parse_rule
from bellmark.core.errors import BellmarkError, Notice, unknown_name
from bellmark.core.files import user_path
from bellmark.core.seeding import generator
from bellmark.tables.settings import TableSettings
from bellmark.tables.writer import as_read

FORMS = "A policy is uniform, arm:NAME, column:NAME, a rule such as thompson, or a bandit's file."
LEAST_STEPS, FEW_ROWS = 10, 100


def evaluate_log(
    log: Any,
    policy: Any,
    *,
    context: str | Sequence[str] = (),
    categories: str | Sequence[str] = (),
    seed: int = 0,
    **reading: Any,
) -> LogEvaluation:
    """Estimates the mean reward that a policy would have earned on a log's rows.

    Args:
        log: A table file, a data frame or a dict of columns: arm, reward and maybe propensity.
        policy: "uniform", "arm:NAME", "column:NAME", a rule to replay such as "thompson", or a `Bandit` or its file.
        context: The columns that were known before each choice.
        categories: More such columns, which hold categories even if they look like numbers.
        seed: Fixes the folds, and the random choices of a rule.
        reading: `columns`, `sheet`, `encoding` and `decimal`, as for any table.
    """
    check_seed(seed)
    kind, named = _policy(policy)
    contexts: dict[str, bool | None] = dict.fromkeys(_listed(context)) | dict.fromkeys(_listed(categories), True)
    if kind == "bandit" and named.settings.is_contextual and (layout := named.frozen()[1]):
        contexts |= layout.is_category
    proposed = named if kind == "column" else None
    headings = list(dict.fromkeys([*contexts, *[named] * (kind == "column")]))
    with logs.opened(log, headings, TableSettings(**reading)) as table:
        result = _evaluate(logs.read(table, headings, contexts, proposed), kind, named, seed)
    for notice in result.notices:
        warnings.warn(notice, Notice, stacklevel=2)
    return result


def _listed(names: Any) -> list[str]:
    return list(map(str, one_or_several(names)))


def _policy(policy: Any) -> tuple[str, Any]:
    if isinstance(policy, str):
        kind, colon, name = (part.strip() for part in policy.partition(":"))
        if (kind := kind.lower()) in ("arm", "column") and name:
            return kind, name
        if kind == "uniform" and not colon:
            return kind, None
        if kind in RULES:
            return "rule", parse_rule(policy)
        if not user_path(policy).exists():
            unknown = unknown_name("policy", policy, ["uniform", *RULES], FORMS)
            raise BellmarkError(f"{unknown} If it is an arm, write arm:{policy:.60}.")
    from bellmark.bandits.serving import Bandit

    if not isinstance(policy, Bandit | str | os.PathLike):
        raise BellmarkError(f"{FORMS} {policy!r:.60} is none of them.")
    return "bandit", policy if isinstance(policy, Bandit) else Bandit.load(policy)


def _evaluate(log: logs.Log, kind: str, named: Any, seed: int) -> LogEvaluation:
    rng, features, model, propensities = generator(seed, "log"), Features(log), None, log.propensities
    if len(log) < 2:
        raise BellmarkError("The log has one row, which is too few for an estimate.")
    if propensities is None and not log.contexts:
        raise BellmarkError(
            "The log has no propensity column, and the arms may not have been shown at random. Add the column, or "
            "name all that the logger chose by with --context, so that the propensities can be estimated."
        )
    # A learning policy may come to want any arm anywhere.
    target = targets.uniform(log) if kind in ("uniform", "rule") else _fixed(log, kind, named, rng)
    if propensities is None:
        support.check_detail(features)
        model = LoggerModel(log, Features(log, is_rich=True))
        propensities = model.propensities
        support.check_model(log, model, target)
        log.notices.append(
            f"The log has no propensities, so they were estimated from {', '.join(log.contexts)}. The estimates hold "
            "only if the logger chose by nothing else that bears on the reward."
        )
    of_shown = target.of_shown(log)
    if model is None:
        support.check_certain_rows(log, propensities, target, of_shown)
    weights, found, steps = Weights.of(of_shown, propensities), {}, None
    if kind == "rule":
        support.check_order(log)
    support.check_absences(log, propensities, target, weights.values)
    groups = [*features.groups, support.stretches(log)] if kind == "rule" else features.groups
    support.check_weights(log, propensities, target, weights.values, groups)
    if kind == "rule":
        target, rows = _replayed(log, propensities, named, rng)
        weights, steps = Weights.of(target.of_shown(log), propensities), len(rows)
        support.check_weights(log, propensities, target, weights.values, [])
        found["replay"] = estimates.plain_mean(log.rewards[rows], log)
    if not weights.effective_size:
        raise BellmarkError(f"No row shows the arm that the policy picks there, {support.CANNOT}.")
    if weights.effective_size < FEW_ROWS:
        log.notices.append(
            f"The estimates rest on about {weights.effective_size:.0f} rows, so their intervals are rough."
        )
    found = estimates.estimate(log, target, weights, features, model, rng) | found
    logged = estimates.plain_mean(log.rewards, log)
    return LogEvaluation(found, weights.effective_size, len(log), logged, model is not None, steps, log.notices)


def _fixed(log: logs.Log, kind: str, named: Any, rng: Any) -> targets.Target:
    if kind == "bandit":
        from bellmark.bandits.replay import as_it_stands

        return as_it_stands(log, named, rng)
    return targets.always(log, as_read(named)) if kind == "arm" else targets.as_proposed(log)


def _replayed(log: logs.Log, propensities: Any, rule: BanditSettings, rng: Any) -> tuple[targets.Picks, Any]:
    from bellmark.bandits.replay import replay

    picks, rows = replay(log, propensities, rule, rng)
    if len(rows) < LEAST_STEPS:
        raise BellmarkError(
            f"A fair replay keeps each row with the least propensity, {propensities.min():.3g}, which leaves "
            f"{len(rows)} of these {len(log):,}: too few for a policy to learn from. Use a longer or more even log."
        )
    return targets.Picks(picks), rows
