from collections import Counter

import numpy as np
import pytest
from scipy import sparse

import bellmark as bm

WEATHER = [[0.9, 0.1], [0.5, 0.5]]
# Ruin at 0 or a win at 4, with a fair coin.
RUIN = [[1, 0, 0, 0, 0], [0.5, 0, 0.5, 0, 0], [0, 0.5, 0, 0.5, 0], [0, 0, 0.5, 0, 0.5], [0, 0, 0, 0, 0]]


@pytest.fixture
def student():
    return bm.MarkovRewardProcess.from_env("bellmark/StudentMRP-v0")


@pytest.mark.parametrize("method", ["direct", "iterative"])
def test_the_students_values(student, method):
    assert student.states == ["C1", "C2", "C3", "Pass", "Pub", "FB", "Sleep"]
    for gamma, values in {
        0: [-2, -2, -2, 10, 1, -1, 0],
        0.5: [-2.908157, -1.550069, 1.124827, 10, 0.624136, -2.082560, 0],
        0.9: [-5.012729, 0.942655, 4.087021, 10, 1.908392, -7.637608, 0],
        1: np.array([-1016, 118, 350, 810, 65, -1826, 0]) / 81,
    }.items():
        assert student.values(gamma, method) == pytest.approx(values, abs=2e-6)


def test_the_returns_of_episodes(student):
    for episode, value in {
        "C1 C2 C3 Pass Sleep": -2.25,
        "C1 FB FB C1 C2": -3.125,
        "C1 C2 C3 Pub C2 C3 Pass": -3.40625,
        "C1 FB FB C1 C2 C3 Pub C1 FB FB FB C1 C2 C3 Pub C2": -3.196044921875,
    }.items():
        assert student.episode_return(episode.split(), 0.5) == value
    with pytest.raises(bm.BellmarkError, match="'Pass' never follows 'C1'"):
        student.episode_return(["C1", "Pass"], 0.5)


def test_the_students_absorption_by_solving_and_by_sampling():
    chain, rng = bm.MarkovChain.from_env("bellmark/StudentChain-v0"), np.random.default_rng(0)
    assert chain.absorbing_states == ["Sleep"]
    assert chain.absorption_times()[0] == pytest.approx(16.950617)
    assert chain.absorption_chances("Pass")[0] == pytest.approx(20 / 27)
    walks = [chain.sample(seed=rng) for _ in range(2_000)]
    assert {(walk[0], walk[-1]) for walk in walks} == {("C1", "Sleep")}
    assert np.mean([len(walk) - 1 for walk in walks]) == pytest.approx(16.95, abs=1.5)
    assert np.mean(["Pass" in walk for walk in walks]) == pytest.approx(20 / 27, abs=0.03)


def test_distributions():
    weather = bm.MarkovChain(WEATHER, ["sun", "rain"])
    assert weather.distribution(0, "rain").tolist() == [0, 1]
    assert weather.distribution(2, "sun") == pytest.approx([0.86, 0.14])
    assert weather.distribution(10**18, {"sun": 0.5, "rain": 0.5}) == pytest.approx([5 / 6, 1 / 6])
    assert weather.stationary() == pytest.approx([5 / 6, 1 / 6])
    walk = weather.sample("sun", 30_000, seed=1)
    assert walk == weather.sample("sun", 30_000, seed=1)
    assert Counter(walk)["sun"] / 30_001 == pytest.approx(5 / 6, abs=0.01)
    assert bm.MarkovChain([[0, 1], [1, 0]]).stationary() == pytest.approx([0.5, 0.5])


def test_a_chain_that_can_split():
    ruin = bm.MarkovChain(RUIN)
    assert ruin.absorption_chances(4) == pytest.approx([0, 0.25, 0.5, 0.75, 1])
    assert ruin.absorption_times() == pytest.approx([0, 3, 4, 3, 0])
    assert ruin.absorption_times(4).tolist() == [np.inf] * 4 + [0]
    assert ruin.stationary(start=1) == pytest.approx([0.75, 0, 0, 0, 0.25])
    with pytest.raises(bm.BellmarkError, match="2 separate sets of states, those of 0, 4"):
        ruin.stationary()


@pytest.mark.parametrize("up", [0.3, 0.7])
def test_a_long_queue_is_geometric_from_whichever_end_it_drifts_to(up):
    size = 100_000
    stay = np.zeros(size)
    stay[[0, -1]] = 1 - up, up
    chain = bm.MarkovChain(sparse.diags_array([1 - up, stay, up], offsets=[-1, 0, 1], shape=(size, size)))
    assert chain.stationary()[:: 1 if up < 0.5 else -1][:5] == pytest.approx(4 / 7 * (3 / 7) ** np.arange(5))
    assert chain.distribution(2, 10)[[8, 10, 12]] == pytest.approx([(1 - up) ** 2, 0.42, up**2])


def test_a_model_under_a_policy_is_a_reward_process():
    process = bm.MDP.from_env("bellmark/StudentMDP-v0").under("uniform")
    assert process.rewards == pytest.approx([-0.5, -1.5, -1, 5.5, 0])
    assert process.transitions.toarray()[3] == pytest.approx([0, 0.1, 0.2, 0.2, 0.5])
    lake = bm.MDP.from_env("FrozenLake-v1")
    walked = lake.under(bm.solve(lake, 1))
    assert walked.states[-1] == "(end)"
    assert walked.values(1)[0] == pytest.approx(14 / 17)
    with pytest.raises(bm.BellmarkError, match="actions to choose"):
        bm.MarkovChain.from_env("FrozenLake-v1")


def birth_and_death(up, down):
    return bm.MarkovChain(sparse.diags_array([down[1:], 1 - up - down, up[:-1]], offsets=[-1, 0, 1]))


def test_rare_events_keep_their_digits():
    climb = birth_and_death(np.append(np.full(20, 0.1), 0), np.append(0, np.full(20, 0.9)))
    assert climb.absorption_times(20)[0] == pytest.approx(sum((9 ** (k + 1) - 1) / 0.8 for k in range(20)), rel=1e-10)
    inner = np.append(np.arange(60) > 0, False)
    urn = birth_and_death(inner * (1 - np.arange(61) / 60) / 2, inner * np.arange(61) / 120)
    assert urn.absorption_chances(0)[30] == pytest.approx(0.5, rel=1e-10)
    up = np.repeat([0.1, 0.4, 0], [40, 39, 1])
    assert birth_and_death(up, up[::-1]).stationary()[:40].sum() == pytest.approx(0.5, rel=1e-10)


def test_a_large_chain_that_mixes_fast_is_never_factorised(monkeypatch):
    monkeypatch.delattr("bellmark.mdp.linear._factorised")
    rng, size = np.random.default_rng(0), 20_000
    parts = (rng.dirichlet(np.ones(5), size).ravel(), rng.integers(size, size=5 * size), 5 * np.arange(size + 1))
    chain = bm.MarkovChain(sparse.csr_array(parts, shape=(size, size)))
    assert chain.stationary() == pytest.approx(chain.distribution(200, 0), abs=1e-12)


def test_an_episode_may_be_an_iterator():
    student = bm.MarkovRewardProcess.from_env("bellmark/StudentMRP-v0")
    assert student.episode_return(iter(["C1", "C2"]), 0.5) == -3
