import functools
import math

import numpy as np
import pytest
from scipy import optimize, special, stats

import bellmark as bm
from bellmark.bandits import information, simulation
from bellmark.bandits.rules import kl_bound
from bellmark.bandits.settings import CONTEXTUAL, RULES
from bellmark.core import draws, machine
from bellmark.core.native import native

CLICKS = "bernoulli:0.9,0.8,0.5"


def fill(stream, normals, betas, first, second):
    for place in range(len(normals)):
        normals[place], betas[place] = draws.normal(stream), draws.beta(stream, first, second)


@pytest.mark.parametrize(("first", "second"), [(1.0, 1.0), (0.3, 2.5), (40.0, 900.0)])
def test_draws_follow_their_laws(first, second):
    arguments = (draws.new_stream(0, "test"), np.empty(1_000_000), np.empty(1_000_000), first, second)
    native(fill, *arguments)(*arguments)
    normals, betas = arguments[1:3]
    assert stats.kstest(normals[:200_000], "norm").pvalue > 0.001
    assert stats.kstest(betas[:50_000], "beta", (first, second)).pvalue > 0.001
    assert normals.std() == pytest.approx(1, abs=0.003)
    assert (abs(normals) > 3.8).mean() == pytest.approx(2 * stats.norm.sf(3.8), rel=0.3)


def test_the_kl_bound_spends_its_budget():
    rng = np.random.default_rng(0)
    for mean, budget in zip([0, *rng.random(200)], 10 ** rng.uniform(-7, 0, 201), strict=True):

        def excess(bound, mean=mean, budget=budget):
            return special.rel_entr(mean, bound) + special.rel_entr(1 - mean, 1 - bound) - budget

        top = 1 - 1e-15
        exact = optimize.brentq(excess, mean, top, xtol=1e-14) if excess(top) > 0 else 1
        assert kl_bound(mean, budget) == pytest.approx(exact, abs=1e-7)


def test_gittins_indices_match_the_published_table():
    bonuses = information.gittins_bonuses(0.9, 1.0, 1.0)
    for (wins, losses), index in {(0, 0): 0.7029, (0, 1): 0.5001, (1, 0): 0.8001, (1, 1): 0.6346}.items():
        assert (wins + 1) / (wins + losses + 2) + bonuses[wins + losses, wins] == pytest.approx(index, abs=2e-4)


@pytest.mark.parametrize(("arms", "horizon"), [(1, 3), (2, 1), (2, 2), (2, 9), (3, 6)])
def test_the_bayes_optimal_plan_matches_plain_recursion(arms, horizon):
    @functools.cache
    def value(tallies, left):
        def pulled(arm):
            wins, losses = tallies[arm]
            after = ((*tallies[:arm], new, *tallies[arm + 1 :]) for new in ((wins + 1, losses), (wins, losses + 1)))
            won, lost = (value(state, left - 1) for state in after)
            return (wins + 1) / (wins + losses + 2) * (1 + won - lost) + lost

        return max(map(pulled, range(arms))) if left else 0

    assert information.bayes_values(arms, horizon, 1.0, 1.0)[0].max() == pytest.approx(value(((0, 0),) * arms, horizon))


def test_the_bayes_optimal_policy_earns_its_planned_value_and_beats_thompson():
    result = bm.simulate_bandits(["bayes-optimal", "thompson"], "bernoulli", count=2, steps=10, runs=100_000)
    low, high = result["bayes-optimal"].interval
    assert low - 0.005 < 10 * 2 / 3 - information.bayes_values(2, 10, 1.0, 1.0)[0].max() < high + 0.005
    assert high < result["thompson"].interval[0]


def test_regret_is_linear_or_logarithmic_as_the_theory_says():
    linear, logarithmic = ["greedy", "epsilon-greedy", "softmax"], ["ucb1", "thompson", "epsilon-decay:rate=1,gap=0.2"]
    result = bm.simulate_bandits(linear + logarithmic, "bernoulli:0.9,0.7,0.5", steps=32_000, runs=60)
    for name, regret in result.policies.items():
        # Over the last doubling and one that is an eighth as long: a line gains 8 times more, a logarithm as much.
        at = dict(zip(result.steps, regret.curve, strict=True))
        ratio = (at[30_720] - at[15_360]) / (at[3_840] - at[1_920])
        assert (ratio > 6.5) if name in linear else (ratio < 2.5), name


def test_the_known_figures_for_three_bernoulli_arms():
    result = bm.simulate_bandits(["epsilon-greedy", "kl-ucb", "ucb1"], CLICKS, steps=5_000, runs=100)
    assert result.arms.lai_robbins == pytest.approx(3.035146, abs=1e-6)
    curve = result["epsilon-greedy"].curve
    assert (curve[-1] - curve[49]) / 2_500 == pytest.approx(0.016667, rel=0.08)
    assert result["kl-ucb"].mean < result["ucb1"].mean / 2


def test_the_testbed_has_the_textbooks_figures():
    result = bm.simulate_bandits(["epsilon-greedy:1", "greedy", "epsilon-greedy", "ucb", "gradient"], runs=2_000)
    assert result["epsilon-greedy:1"].mean / 1_000 == pytest.approx(1.538753, abs=0.04)
    ends = [result[name].best_curve[-1] for name in ("greedy", "epsilon-greedy", "ucb", "gradient")]
    assert ends == pytest.approx([0.36, 0.8, 0.86, 0.84], abs=0.04)


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_beats_chance_and_repeats_on_any_number_of_cores(rule):
    arms = {"arms": "contextual", "count": 3} if rule in CONTEXTUAL else {"arms": "bernoulli:0.2,0.8"}
    rule += {"gittins": ":0.9", "epsilon-decay": ":gap=0.5"}.get(rule, "")
    size = {"steps": 20 if rule == "bayes-optimal" else 300, "runs": 200}
    result = bm.simulate_bandits([rule, "epsilon-greedy:1"], **arms, **size)
    assert result[rule].mean < 0.6 * result["epsilon-greedy:1"].mean
    with machine.limited_to(1):
        assert np.array_equal(bm.simulate_bandits(rule, **arms, **size)[rule].totals, result[rule].totals)


def test_forgetting_pays_where_arms_drift():
    names = ["epsilon-greedy", "epsilon-greedy:discount=0.99", "epsilon-greedy:window=300"]
    plain, *forgetful = bm.simulate_bandits(
        names, "drifting:0,0,0,0,0", steps=10_000, runs=100, drift=0.02
    ).policies.values()
    assert all(regret.interval[1] < plain.interval[0] for regret in forgetful)


def test_softmax_stays_finite_on_large_means():
    bandit = bm.Bandit("softmax:0.01", 2, floor=0)
    bandit.update([0, 1], [1_000, 1_001])
    assert bandit.probabilities() == pytest.approx({0: math.exp(-100), 1: 1})


def test_the_command_prints_and_draws(command, tmp_path):
    printed = command(
        "bandit", "simulate", "ucb1", "--policy", "thompson", "--arms", CLICKS, "--runs", 50, "--plot", "r.png"
    )
    assert printed.status == 0
    assert "3.0351 ln t" in printed.out
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")
    result = command("bandit", "simulate", "--arms", "contextual", "--runs", 1, "--steps", 7, "--json").json
    assert (result["steps"], result["lai_robbins"]) == ([1, 2, 3, 4, 5, 6, 7], None)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("tompson", "Did you mean thompson"),
        ("thompson", "known range"),
        ("ucb:epsilon=0.1", "no setting 'epsilon'"),
        ("epsilon-greedy:0,1", "point for decimals"),
        ("ucb:window=5,discount=0.9", "not both"),
        ("--arms bernoulli:0.5,1.5", "from 0 to 1"),
        ("--arms bernoulli:0.5,0.2 --count 4", "count does not apply"),
        ("bayes-optimal --arms bernoulli:0.5,0.2", "a horizon of 57 with 2 arms"),
        ("--runs 100000000000", "GB of memory"),
    ],
)
def test_bad_simulations_are_refused(command, words, cause):
    assert cause in command("bandit", "simulate", *words.split()).complaint


def test_a_simulation_says_when_it_compiles(monkeypatch, capfd):
    def compiling(*arguments, on_compile, **options):
        on_compile()
        return native(*arguments, **options)

    monkeypatch.setattr(simulation, "native", compiling)
    bm.simulate_bandits("ucb1", CLICKS, steps=10, runs=2)
    assert "Compiling the bandit rules" in capfd.readouterr().err
