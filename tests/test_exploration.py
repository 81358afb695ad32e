import numpy as np
import probes
import pytest

import bellmark as bm
from bellmark.core.draws import mixed, new_stream, pick, uniform
from bellmark.exploration.rules import chances_of, epsilon_greedy_action, upper_confidence
from bellmark.exploration.schedules import exponential, linear
from bellmark.runs.metrics import read_metrics

pytestmark = pytest.mark.filterwarnings("ignore:overflow")  # Interpreted, a stream's wrapping around is announced.
VALUES, LEGAL = np.array([9.0, 5, 5, 0, 1]), np.array([False, True, True, True, True])


def test_the_stream_is_splitmix64():
    assert mixed(np.uint64(0x9E3779B97F4A7C15)) == 0xE220A8397B1DCDAF
    stream = new_stream(0, "test")
    assert np.histogram([uniform(stream) for _ in range(8000)], 4, (0, 1))[0] == pytest.approx([2000] * 4, abs=130)


def test_pick_never_takes_an_action_without_a_chance():
    assert [pick(np.array([0, 0.3, 0, 0.6999, 0]), draw) for draw in (0, 0.29, 0.3, 0.99999)] == [1, 1, 3, 3]


@pytest.mark.parametrize(
    ("values", "expected"),
    [(VALUES, [0, 0.45, 0.45, 0.05, 0.05]), (np.array([9.0, 1, 1, 2, 0]), [0, 0.05, 0.05, 0.85, 0.05])],
)
def test_epsilon_greedy_shares_ties_and_exploration_among_legal_actions(values, expected):
    assert chances_of("epsilon-greedy", 0.2, values, LEGAL) == pytest.approx(expected)
    stream = new_stream(0, "test")
    drawn = [epsilon_greedy_action(values, LEGAL, 0.2, stream, np.zeros(5)) for _ in range(10_000)]
    assert np.bincount(drawn) / 10_000 == pytest.approx(expected, abs=0.015)


def test_values_that_are_nan_still_give_a_legal_action():
    assert chances_of("greedy", 0, VALUES * np.nan, LEGAL) == pytest.approx(LEGAL / 4)
    assert LEGAL[epsilon_greedy_action(VALUES * np.nan, LEGAL, 0, new_stream(0, "test"), np.zeros(5))]


def test_softmax():
    everything = np.ones(3, bool)
    expected = [0.006573, 0.017868, 0.975559]
    assert chances_of("softmax", 1, np.array([4.0, 5, 9]), everything) == pytest.approx(expected, abs=1e-6)
    assert chances_of("softmax", 0.01, np.array([1000.0, 1001, 5000]), np.array([True, True, False]))[1] == 1


def test_ucb_tries_the_untried_and_then_weighs_value_against_doubt():
    chances, values, legal = np.zeros(3), np.array([1.0, 0.5, 0]), np.ones(3, bool)
    upper_confidence(values, legal, np.array([5.0, 0, 0]), 1, chances)
    assert chances.tolist() == [0, 0.5, 0.5]
    # The bonuses are 0.24, 0.72 and 0.68 with c = 1.
    for confidence, best in ((1, 0), (2, 1)):
        upper_confidence(values, legal, np.array([81.0, 9, 10]), confidence, chances)
        assert chances[best] == 1


def test_schedules():
    assert [linear(1, 0.2, share) for share in (-1, 0.5, 2)] == pytest.approx([1, 0.6, 0.2])
    assert [exponential(1, 0.01, share) for share in (0, 0.5, 2)] == pytest.approx([1, 0.1, 0.01])
    assert exponential(1, 0, 1) == 0 < exponential(1, 0, 0.99) < 0.002


def test_epsilon_stays_as_given_and_falls_only_when_told_to(tmp_path):
    def epsilons(name, **settings):
        bm.train("q-learning", "bellmark/DynaMaze-v0", episodes=20, out=name, **settings)
        return {line["episodes"]: line["epsilon"] for line in read_metrics(tmp_path / name) if "return" in line}

    assert set(epsilons("fixed", epsilon=0.3).values()) == {0.3}
    assert epsilons("glie", epsilon=1, decay="inverse")[10] == pytest.approx(1 / 10)
    assert epsilons("line", epsilon=0.5, final_epsilon=0.1)[11] == pytest.approx(0.3)


@pytest.mark.parametrize("algorithm", ["q-learning", "linear-q", "dqn"])
@pytest.mark.parametrize("rule", [{"temperature": 0.5}, {"confidence": 2}, {"initial_value": 3}])
def test_each_rule_finds_what_greedy_play_misses(algorithm, rule):
    settings = {"exploration": "greedy"} if "initial_value" in rule else {}
    settings |= {"warmup_steps": 0, "envs": 1, "update_every": 1, "hidden": 8} if algorithm == "dqn" else {}
    agent = bm.train(algorithm, probes.Restaurants, steps=300, **rule, **settings)
    assert agent.act(0) == 7


def test_greedy_play_keeps_to_the_first_good_restaurant():
    found = [
        bm.train("q-learning", probes.Restaurants, steps=300, exploration="greedy", seed=s).act(0) for s in range(9)
    ]
    assert len(set(found)) > 3


def test_settings_of_another_rule_are_refused():
    with pytest.raises(bm.BellmarkError, match="temperature is a setting of softmax exploration"):
        bm.train("sarsa", "Taxi-v4", epsilon=0.1, temperature=1)
