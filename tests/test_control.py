import itertools

import gymnasium as gym
import numpy as np
import probes
import pytest

import bellmark as bm
from bellmark.envs.source import open_source
from bellmark.mdp.start_value import start_value
from bellmark.runs.metrics import read_metrics

CLIFF, MAZE, GUSTY = "bellmark/CliffGrid-v0", "bellmark/DynaMaze-v0", "bellmark/GustyGrid-v0"


def greedy_path(agent):
    env = agent.make_env()
    path, over = [env.reset(seed=0)[0]], False
    while not over and len(path) < 100:
        observation, _, over, _, _ = env.step(agent.act(path[-1]))
        path.append(observation)
    return path


def slow_reference(algorithm, steps, shape, alpha, gamma, epsilon, trace_decay):
    """The book's tables, for steps that have been played already."""
    q, traces = np.zeros(shape), np.zeros(shape)
    for (state, action, reward, after, terminated, truncated), later in itertools.pairwise(steps):
        best = q[after] == q[after].max()
        chances = epsilon / shape[1] + (1 - epsilon) * best / best.sum()
        onward = {"sarsa": q[after, later[1]], "expected": chances @ q[after], "q": q[after].max()}[
            algorithm.split("-")[0]
        ]
        traces[state, action] += 1
        q += alpha * (reward + gamma * onward * (not terminated) - q[state, action]) * traces
        cut = terminated or truncated or (algorithm == "q-lambda" and not best[later[1]])
        traces *= 0 if cut else gamma * trace_decay
    return q


@pytest.mark.parametrize("algorithm", ["sarsa", "expected-sarsa", "q-learning", "sarsa-lambda", "q-lambda"])
def test_the_rules_match_a_slow_reference(algorithm):
    steps, traced = [], algorithm.endswith("lambda")
    settings = {"epsilon": 0.3, "step_size": 0.25, "gamma": 0.9, "seed": 3}
    settings |= {"trace_decay": 0.7, "traces": "accumulating", "least_trace": 0} if traced else {}

    def env():
        return probes.Recorder(gym.make(GUSTY, king=True), steps)

    agent = bm.train(algorithm, env, steps=3000, **settings)
    steps.clear()
    bm.train(algorithm, env, steps=3001, **settings)
    assert sum(step[4] for step in steps) >= 2
    assert agent.weights == pytest.approx(
        slow_reference(algorithm, steps, (70, 8), 0.25, 0.9, 0.3, 0.7 * traced), abs=1e-9
    )


def test_one_path_with_its_reward_at_the_end():
    settings = {"episodes": 1, "step_size": 0.5, "gamma": 0.9}
    assert bm.train("sarsa", probes.Corridor, **settings).weights.sum(axis=1).tolist() == [0, 0, 0, 0.5, 0]
    traced = bm.train("sarsa-lambda", probes.Corridor, trace_decay=0.8, **settings).weights.sum(axis=1)
    assert traced[:4] == pytest.approx(0.5 * 0.72 ** np.arange(3, -1, -1))
    assert bm.train("sarsa", probes.Corridor, n_step=2, **settings).weights.sum(axis=1) == pytest.approx(
        [0, 0, 0.45, 0.5, 0]
    )


def test_traces_bootstrap_at_a_cut_and_start_empty_in_the_next_episode():
    settings = {"step_size": 0.5, "gamma": 1, "trace_decay": 1, "initial_value": 4, "env_args": {"cut_in": 4}}
    first = bm.train("sarsa-lambda", probes.Corridor, steps=4, epsilon=1, **settings).weights
    assert first.max(axis=1).tolist() == [4.5] * 4 + [4]
    for seed in range(4):
        before, after = (
            bm.train("sarsa-lambda", probes.Corridor, steps=n, epsilon=1, seed=seed, **settings) for n in (4, 5)
        )
        assert (before.weights[1:] == after.weights[1:]).all()


@pytest.mark.parametrize("algorithm", ["sarsa", "sarsa-lambda", "q-learning", "double-q", "n-step-sarsa"])
def test_the_windy_grid_in_15_steps(algorithm):
    assert len(greedy_path(bm.train(algorithm, "bellmark/WindyGrid-v0", steps=2_000_000))) == 16


def test_sarsa_keeps_away_from_the_cliff_and_q_learning_walks_its_edge(tmp_path):
    def played(algorithm, **settings):
        agent = bm.train(algorithm, CLIFF, epsilon=0.1, steps=3_000_000, out=algorithm, **settings)
        returns = [line["return"] for line in read_metrics(tmp_path / algorithm)[-12:] if "return" in line]
        return greedy_path(agent), np.mean(returns)

    path, online = played("q-learning", step_size=0.5)
    assert (path, online) == ([0, *range(12, 24), 11], pytest.approx(-50.8, abs=1))
    for algorithm, step_size in (("sarsa", 0.02), ("expected-sarsa", 0.5)):
        path, online = played(algorithm, step_size=step_size)
        assert len(path) - 1 in (15, 17)
        assert not set(path) & set(range(14, 22))
        assert online == pytest.approx(-20.7077, abs=0.15 if algorithm == "expected-sarsa" else 1.5)


@pytest.mark.parametrize("algorithm", ["off-policy-td", "q-learning", "double-q", "q-lambda", "lspi"])
def test_off_policy_learners_find_the_optimal_values_from_random_play(algorithm):
    agent = bm.train(algorithm, "bellmark/StudentMDP-v0", epsilon=1, steps=40_000 if algorithm == "lspi" else 400_000)
    legal = np.array([False, False, True, False, True])
    assert agent.action_values(3, legal)[legal] == pytest.approx([10, 9.4], abs=0.15)
    assert agent.action_values(1, np.array([1, 0, 1, 0, 0]))[[0, 2]] == pytest.approx([5, 6], abs=0.15)


def test_off_policy_monte_carlo_finds_them_in_blackjack():
    agent = bm.train("off-policy-mc", "bellmark/Blackjack-v0", epsilon=1, steps=20_000_000, recency=0)
    # Random play would make hitting on soft 13 worth about -0.25.
    assert agent.action_values((2, 13, 1))[0] == pytest.approx(0.046636, abs=0.05)
    assert agent.action_values((10, 16, 0)) == pytest.approx([-0.569307, -0.575782], abs=0.01)


@pytest.mark.parametrize("algorithm", ["monte-carlo", "sarsa", "n-step-sarsa", "expected-sarsa"])
def test_on_policy_learners_find_the_values_of_that_play(algorithm):
    agent = bm.train(algorithm, "bellmark/StudentMDP-v0", epsilon=1, steps=3_000_000)
    assert agent.action_values("C1")[[0, 2]] == pytest.approx([-3.307692, 0.692308], abs=0.25)


def test_double_q_is_not_fooled_by_noise():
    def lure(algorithm):
        agents = [bm.train(algorithm, probes.Casino, episodes=300, epsilon=1, step_size=0.1, seed=s) for s in range(20)]
        return np.mean([agent.action_values(0)[0] for agent in agents])

    assert lure("q-learning") > 0.1 > 0 > lure("double-q")


@pytest.mark.parametrize("settings", [{"exploring_starts": True}, {}])
def test_the_blackjack_policy(settings, tmp_path):
    agent = bm.train("monte-carlo", "bellmark/Blackjack-v0", steps=30_000_000, out="run", **settings)
    hard, soft = [17, 13, 13, 12, 12, 12, 17, 17, 17, 17], [19, 18, 18, 18, 18, 18, 18, 18, 19, 19]
    near_ties = {(4, 12, 0), (10, 16, 0), (2, 13, 0), (6, 12, 0), (3, 12, 0), (5, 12, 0)}
    hands = {(card, total, ace) for card in range(1, 11) for total in range(12, 22) for ace in (0, 1)} - near_ties
    wrong = [hand for hand in hands if agent.act(hand) != (hand[1] >= (soft if hand[2] else hard)[hand[0] - 1])]
    assert len(wrong) <= (0 if settings else 6)
    last = read_metrics(tmp_path / "run")[-1]
    assert (last["optimal_value"], last["greedy_value"]) == (
        pytest.approx(-0.043113, abs=1e-6),
        pytest.approx(-0.0432, abs=2e-4 if settings else 3e-3),
    )


def test_dyna_gains_from_planning():
    def steps_in_episodes_2_to_10(planning, seed):
        settings = {"planning": planning, "epsilon": 0.1, "step_size": 0.1, "seed": seed, "check": False}
        first, tenth = (bm.train("dyna-q", MAZE, episodes=n, **settings).steps for n in (1, 10))
        return (tenth - first) / 9

    none, some, many = (np.mean([steps_in_episodes_2_to_10(n, seed) for seed in range(15)]) for n in (0, 5, 50))
    assert none > 4 * some
    assert 14 < many < 25 < some


def test_only_dyna_q_plus_finds_the_shortcut():
    def found(algorithm, seed, env="bellmark/ShortcutMaze-v0"):
        agent = bm.train(algorithm, env, steps=6000, planning=50, step_size=1, epsilon=0.1, seed=seed, check=False)
        return agent.mdp.successors(44, 2).get(35, 0) > 0.8 if 2 in agent.mdp.actions_in(44) else False

    assert sum(found("dyna-q-plus", seed) for seed in range(10)) >= 9
    assert sum(found("dyna-q", seed) for seed in range(10)) <= 1


def test_the_checks_follow_a_world_that_changes(tmp_path):
    bm.train("dyna-q-plus", "bellmark/ShortcutMaze-v0", steps=6000, planning=50, step_size=1, out="run")
    lines = read_metrics(tmp_path / "run")
    assert (lines[0]["optimal_value"], lines[-1]["optimal_value"]) == pytest.approx((0.463291, 0.630249), abs=1e-5)
    assert min(line.get("length", 99) for line in lines if line["steps"] < 3000) >= 16 > lines[-2]["length"]


@pytest.mark.parametrize("algorithm", ["q-planning", "dyna-q", "dyna-q-plus", "prioritised-sweeping"])
def test_planners_are_right_in_a_stochastic_world(algorithm):
    settings = {"bonus": 1e-9, "patience": 10} if algorithm == "dyna-q-plus" else {}
    agent = bm.train(algorithm, "FrozenLake-v1", steps=1_000_000, epsilon=0.5, **settings)
    assert agent.value(0) == pytest.approx(0.542026, abs=0.025)
    assert agent.mdp.successors(0, 0) == pytest.approx({0: 2 / 3, 4: 1 / 3}, abs=0.01)
    assert bm.solve(agent, 0.99).values[0] == pytest.approx(0.542026, abs=0.025)


def test_sweeping_keeps_up_with_its_model_and_needs_fewer_updates_than_dyna(command):
    agent = bm.train(
        "prioritised-sweeping", GUSTY, steps=20_000, epsilon=1, planning=20_000, gamma=0.9, initial_value=-10, out="run"
    )
    exact = command("solve", "run", "--gamma", 0.9, "--json").json["values"]
    assert agent.value(30) == pytest.approx(exact["30"], abs=1e-3)

    def solved(algorithm, seed):
        agent = bm.train(algorithm, MAZE, episodes=3, planning=5, epsilon=0.1, seed=seed, check=False)
        return len(greedy_path(agent)) < 22

    assert sum(solved("prioritised-sweeping", s) for s in range(20)) > 3 + sum(solved("dyna-q", s) for s in range(20))


@pytest.mark.parametrize("algorithm", ["q-learning", "sarsa", "sarsa-lambda", "dyna-q"])
@pytest.mark.parametrize("env", [CLIFF, "bellmark/LargeGrid-v0", "FrozenLake-v1"])
def test_default_settings_reach_the_optimum(algorithm, env, command):
    metrics = command("train", algorithm, env, "--seed", 500, "--json").json["metrics"]
    assert metrics["greedy_value"] == pytest.approx(metrics["optimal_value"], rel=0.01)


def test_off_policy_monte_carlo_does_not_stall_in_long_episodes(command):
    metrics = command("train", "off-policy-mc", CLIFF, "--seed", 500, "--json").json["metrics"]
    assert metrics["greedy_value"] == metrics["optimal_value"]


@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize("env", [GUSTY, "FrozenLake-v1", "FrozenLake8x8-v1", "Taxi-v4", "bellmark/Grid4x4-v0"])
def test_a_policys_start_value_is_the_solvers(env, gamma):
    world, rng = open_source(env).known, np.random.default_rng(0)
    model, best = world.mdp.parts.dynamics, bm.solve(world.mdp, gamma)._pairs
    start = np.pad(world.listing.start, (0, model.size - len(world.rows)))
    for share in (0, 0.03, 0.3, 1):
        policy = np.where(rng.random(model.size) < share, model.choose(rng.random(len(model.rewards))), best)
        process, values = model.following(policy), np.zeros(model.size)
        for _ in range(6000):
            values, before = process.rewards + gamma * (process.matrix @ values), values
        endless = abs(start @ (values - before)) > 1e-4
        value, _ = start_value(model, policy.astype(np.int64), start, gamma)
        assert value is None if endless else value == pytest.approx(start @ values, abs=0.01)


def test_dqn_with_the_action_as_an_input(tmp_path):
    bm.train("dqn", probes.Forbidden, action_input=True, gamma=0.9, steps=3000, out="run")
    agent = bm.load("run")
    assert agent.record().tensors["body.head.weight"].shape == (1, 64)
    assert agent.action_values(np.float32([0])) == pytest.approx([10.9, 0.9, 0.9], abs=0.6)


def test_dqn_is_checked_against_the_exact_answer(command):
    metrics = command("train", "dqn", "bellmark/StudentMDP-v0", "--steps", 4000, "--json").json["metrics"]
    assert (metrics["greedy_value"], metrics["optimal_value"]) == pytest.approx((6, 6))
    assert 0 < metrics["rms_error"] < 3
