"""`bellmark bandit simulate` and `evaluate`."""

import warnings
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from bellmark.bandits.settings import RULES, SimulationSettings
from bellmark.cli.flags import Json, Reading
from bellmark.cli.output import aligned, answer, waiting
from bellmark.core.errors import Notice

RULE_HELP = f"{', '.join(RULES)}; with settings as in epsilon-greedy:0.01 or thompson:window=500."
NAMES = {"ips": "IPS", "snips": "Self-normalised IPS", "dr": "Doubly robust", "replay": "Replay"}
Headings = list[str] | None


app = App(name="bandit")


@app.command
def simulate(
    *policies: Annotated[str, Parameter(help=f"Unless given, the usual ones for the arms. {RULE_HELP}")],
    policy: Annotated[list[str] | None, Parameter(help="The same, as a flag.", consume_multiple=True)] = None,
    settings: Annotated[SimulationSettings | None, Parameter(name="*")] = None,
    plot: Annotated[Path | None, Parameter(help="Draw the curves in a .png, .svg or .pdf.")] = None,
    as_json: Json = False,
) -> None:
    """Run policies many times on simulated arms, and show their regret."""
    from bellmark.bandits.simulation import simulate_bandits
    from bellmark.reports import figures

    if plot is not None:
        figures.check_suffix(plot)
    with waiting("Simulating"):
        result = simulate_bandits([*policies, *(policy or ())], **(settings.typed() if settings else {}))
        if plot is not None:
            from bellmark.reports.regret import plot_regret

            plot_regret(result, plot)
    rows = [("Policy", "Total regret", "95% interval", "Best pulls", "At the end")]
    for name, regret in result.policies.items():
        interval = _span(regret.interval) if result.runs > 1 else "none"
        rows.append((name, f"{regret.mean:,.5g}", interval, f"{regret.best_share:.1%}", f"{regret.best_curve[-1]:.1%}"))
    bound = result.bound
    answer(
        as_json,
        result.to_json(),
        f"{result.arms}; {result.runs:,} runs of {result.steps[-1]:,} steps.",
        *aligned(rows),
        None
        if bound is None
        else f"Lai-Robbins bound, for large t: {result.arms.lai_robbins:.5g} ln t = {bound[-1]:,.5g}",
        f"The picture is in {plot}" if plot else None,
    )


@app.command
def evaluate(
    log: Annotated[str, Parameter(help="A table of arm, reward and maybe propensity.")],
    /,
    *,
    policy: Annotated[str, Parameter(help=f"uniform, arm:NAME, column:NAME, a bandit's file, or a rule: {RULE_HELP}")],
    context: Annotated[
        Headings, Parameter(help="Columns that were known before each choice.", consume_multiple=True)
    ] = None,
    category: Annotated[
        Headings,
        Parameter(help="More such columns, which are categories though they look like numbers.", consume_multiple=True),
    ] = None,
    seed: Annotated[int, Parameter(help="Fixes the folds, and the random choices of a rule.")] = 0,
    reading: Reading | None = None,
    as_json: Json = False,
) -> None:
    """Estimate from a log what a policy would have earned."""
    from bellmark.bandits.judging import evaluate_log

    given = (reading or Reading()).given()
    # Notices are part of the answer below.
    with warnings.catch_warnings(action="ignore", category=Notice), waiting("Estimating"):
        result = evaluate_log(log, policy, context=context or (), categories=category or (), seed=seed, **given)
    estimates = {NAMES[name]: estimate for name, estimate in result.estimates.items()} | {"The logger": result.logged}
    rows = [(name, f"{estimate.value:,.5g}", _span(estimate.interval)) for name, estimate in estimates.items()]
    answer(
        as_json,
        result.to_json(),
        f"{policy} on {result.rows:,} rows; effective sample size {result.effective_sample_size:,.0f}.",
        None if result.replayed is None else f"It learned from {result.replayed:,} of them.",
        *aligned([("", "Mean reward", "95% interval"), *rows]),
        *result.notices,
    )


def _span(interval: tuple[float, float]) -> str:
    return f"{interval[0]:,.5g} to {interval[1]:,.5g}"
