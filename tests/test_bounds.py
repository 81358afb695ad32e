"""Every method's error bound, ties and policy, against exact arithmetic on random models."""

from collections import Counter
from fractions import Fraction

import pytest
from rational import ALMOST_ONE, as_mdp, distance, evaluate, optimum, q_value, random_model

import bellmark as bm
from bellmark.mdp.solving import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::bellmark.Notice")
CONTROL = [method for method in METHODS if method not in ("direct", "iterative")]
LIMIT_ERROR = Fraction(1, 10**25)


def followed(model, solution, gamma):
    return evaluate(model, {state: {solution.action(state): 1} for state in model}, gamma)


@pytest.mark.parametrize("method", CONTROL)
def test_discounted_bounds_hold_at_every_tolerance(method):
    for seed in range(30):
        model, gamma = random_model(seed), Fraction((0, 50, 90, 97)[seed % 4], 100)
        exact, mdp = optimum(model, gamma), as_mdp(model)
        for tolerance in (10, 1e-6, 1e-300):
            solution = bm.solve(mdp, float(gamma), method=method, tolerance=tolerance)
            assert distance(solution.values, exact) <= solution.error_bound <= max(tolerance, 1e-7)
            for state, actions in model.items():
                best = {action for action in actions if q_value(actions[action], gamma, exact) == exact[state]}
                assert best <= set(solution.optimal_actions[state])
                assert tolerance > 1e-6 or best == set(solution.optimal_actions[state])
        assert followed(model, solution, gamma) == exact


@pytest.mark.parametrize("rewards", [(-9, 0), (0, 9), (-9, 4), (-1, 1)])
def test_at_gamma_1_the_bound_holds_or_the_total_does_not_exist(rewards):
    outcomes = Counter()
    for seed in range(80):
        model = random_model(seed, rewards, zeros=0.35, ending=0.8)
        exact, mdp = optimum(model, ALMOST_ONE), as_mdp(model)
        if max(map(abs, exact)) > 1e20:
            with pytest.raises(bm.BellmarkError, match="gains on every lap" if max(exact) > 1e20 else "At gamma 1"):
                bm.solve(mdp, 1)
            outcomes["unbounded"] += 1
            continue
        try:
            solution = bm.solve(mdp, 1)
        except bm.BellmarkError as error:
            assert "cancel" in str(error)
            assert rewards[0] < 0 < rewards[1]
            continue
        outcomes["solved"] += 1
        assert distance(solution.values, exact) <= solution.error_bound + LIMIT_ERROR <= 1e-6
        assert distance(solution.values, followed(model, solution, ALMOST_ONE)) <= 1e-6
        tolerance = (1, 1e-3, 1e-6)[seed % 3]
        solution = bm.solve(mdp, 1, method=CONTROL[seed % len(CONTROL)], tolerance=tolerance)
        assert distance(solution.values, exact) <= solution.error_bound + LIMIT_ERROR <= tolerance
    assert min(outcomes["solved"], outcomes["unbounded"]) >= 5


@pytest.mark.parametrize("gamma", [Fraction(9, 10), ALMOST_ONE])
def test_values_cut_short_have_a_true_bound_too(gamma):
    bounded = 0
    for seed in range(40):
        model = random_model(seed, (-9, -1), zeros=0, ending=1)
        exact = optimum(model, gamma)
        for sweeps in (0, 3, 12) if min(exact) > -1e20 else ():
            solution = bm.solve(as_mdp(model), float(gamma), max_sweeps=sweeps)
            assert distance(solution.values, exact) <= solution.error_bound + LIMIT_ERROR
            assert solution.converged or "max_sweeps" in solution.notices[0]
            bounded += solution.error_bound < float("inf")
    assert bounded >= 20


@pytest.mark.parametrize("method", ["direct", "iterative", "in-place"])
def test_a_stochastic_policy_and_its_action_values(method):
    gamma = Fraction(9, 10)
    for seed in range(20):
        model = random_model(seed)
        policy = {
            state: {action: Fraction(action + 1, sum(actions) + len(actions)) for action in actions}
            for state, actions in model.items()
        }
        exact, solution = evaluate(model, policy, gamma), bm.solve(as_mdp(model), 0.9, policy=policy, method=method)
        assert distance(solution.values, exact) <= solution.error_bound <= 1e-6
        q = {action: float(q_value(outcomes, gamma, exact)) for action, outcomes in model[0].items()}
        assert solution.q(0) == pytest.approx(q, abs=1e-6)


def test_a_finite_horizon_and_costs():
    for seed in range(20):
        model, gamma = random_model(seed), Fraction((10, 7)[seed % 2], 10)
        exact, following = [0] * (len(model) + 1), [0] * (len(model) + 1)
        solution = bm.solve(as_mdp(model), float(gamma), horizon=9, minimize=True)
        for rule in solution.schedule[::-1]:
            exact = [min(q_value(row, gamma, exact) for row in actions.values()) for actions in model.values()] + [0]
            following = [q_value(model[state][rule[state]], gamma, following) for state in model] + [0]
        assert distance(solution.values, exact) <= solution.error_bound <= 1e-8
        assert following == exact


def test_the_average_reward_with_one_recurrent_class_or_many():
    split = 0
    for seed in range(120):
        model = random_model(seed, ending=seed % 2 / 2)
        exact = [(1 - ALMOST_ONE) * value for value in optimum(model, ALMOST_ONE)]
        solution = bm.solve(as_mdp(model), average=True)
        assert distance(solution.values, exact) <= solution.error_bound + LIMIT_ERROR <= 1e-6
        gains = [(1 - ALMOST_ONE) * value for value in followed(model, solution, ALMOST_ONE)]
        assert distance(solution.values, gains) <= 1e-6
        split += len({round(float(gain), 9) for gain in exact[:-1]}) > 1
    assert split >= 10
