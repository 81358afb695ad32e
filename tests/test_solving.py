"""The solvers on known answers, on the faults that other tools are known for, and on large models."""

import subprocess
import sys
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from scipy import sparse

import bellmark as bm
from bellmark.mdp import linear
from bellmark.mdp.solving import METHODS

CONTROL = [method for method in METHODS if method not in ("direct", "iterative")]
FOREST = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3]), np.array([[0, 0], [0, 1], [4, 2]])
FOREST_VALUES = [26.244, 29.484, 33.484]


def listed(*rows):
    return bm.MDP.from_function(lambda state: [row[1:] for row in rows if row[0] == state], [row[0] for row in rows])


@pytest.mark.parametrize("method", CONTROL)
def test_every_method_finishes_and_agrees(method):
    def values(model, gamma):
        solution = bm.solve(model, gamma, method=method)
        assert solution.converged
        return solution.values

    assert values(bm.MDP.from_arrays(*FOREST), 0.9) == pytest.approx(FOREST_VALUES, abs=1e-6)
    assert values("bellmark/Grid4x4-v0", 1)[:4] == pytest.approx([0, -1, -2, -3], abs=1e-6)
    assert values("CliffWalking-v1", 1)[36] == pytest.approx(-13, abs=1e-6)
    assert values("FrozenLake-v1", 1)[0] == pytest.approx(14 / 17, abs=1e-6)
    taxi = bm.MDP.from_env("Taxi-v4")
    assert taxi.start @ values(taxi, 1) == pytest.approx(7.93, abs=1e-6)
    for reward in (0, 1):
        assert values(bm.MDP.from_arrays(FOREST[0], np.full(3, reward)), 0.9) == pytest.approx([10 * reward] * 3)


def test_every_way_to_build_a_model_gives_the_same_one():
    table, rewards = FOREST
    state, action = np.divmod([5, 0, 3, 2, 4, 1], 2)
    models = [
        bm.MDP.from_arrays(table, rewards, order="ass"),
        bm.MDP.from_arrays(table.transpose(1, 0, 2), rewards, order="sas"),
        bm.MDP.from_arrays([sparse.csr_array(part) for part in table], rewards.T),
        bm.MDP.from_arrays(table, np.broadcast_to(rewards.T[:, :, None], table.shape)),
        bm.MDP.from_pairs(state, action, sparse.coo_matrix(table[action, state]), rewards[state, action]),
        bm.MDP.from_pairs(state, action, table[action, state], rewards[state, action]),
        bm.MDP.from_function(
            lambda s: [(a, t, table[a, s, t], rewards[s, a]) for a in (0, 1) for t in range(3)], start=0
        ),
    ]
    for mdp in models:
        solution = bm.solve(mdp, 0.9)
        assert solution.values == pytest.approx(FOREST_VALUES)
        assert solution.policy.tolist() == [0, 0, 0]
        assert solution.action_values[2] == pytest.approx([33.484, 2 + 0.9 * 26.244])
    costs = bm.solve(bm.MDP.from_arrays(table, -rewards, minimize=True), 0.9)
    assert -costs.values == pytest.approx(FOREST_VALUES)


def test_a_model_keeps_its_own_copy_and_leaves_the_arrays_alone():
    matrix, rewards = sparse.csr_array([[0.3333, 0.6666], [0, 1]]), np.array([1.0, 0])
    with pytest.warns(bm.Notice, match="rescaled"):
        mdp = bm.MDP.from_pairs([0, 1], [0, 0], matrix, rewards)
    assert matrix.data.tolist() == [0.3333, 0.6666, 1]
    matrix.data[:], rewards[:] = 0, 5
    assert bm.solve(mdp, 1).values == pytest.approx([1.5, 0])


def test_arrays_can_rule_an_action_out():
    table, rewards = FOREST[0].copy(), FOREST[1].astype(float)
    rewards[2, 0], table[1, 0] = -np.inf, 0
    with pytest.warns(bm.Notice, match="action 1 in state 0"):
        mdp = bm.MDP.from_arrays(table, rewards)
    assert [mdp.actions_in(state) for state in mdp.states] == [[0], [0, 1], [1]]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: bm.MDP.from_arrays(np.full((2, 2, 2), 0.5), np.zeros(2)), "both ways"),
        (lambda: bm.MDP.from_arrays(*FOREST, order="sas"), r"not \(states, actions, states\)"),
        (lambda: bm.MDP.from_arrays(FOREST[0], np.zeros(4)), "rewards has shape"),
        (lambda: bm.MDP.from_arrays(FOREST[0] * 0.9, FOREST[1]), "State 0, action 0: the probabilities sum to 0.9"),
        (lambda: bm.MDP.from_arrays(FOREST[0], [0, np.nan, 0]), "State 1, action 0: the reward nan"),
        (lambda: bm.MDP.from_pairs([0], [0], [[1.5, -0.5]], [0]), "-0.5 is not a probability"),
        (lambda: bm.MDP.from_pairs([0], [0], [[np.nan]], [0]), "nan is not a probability"),
        (lambda: bm.MDP.from_pairs([0], [0], sparse.csr_array(([1.0], [7], [0, 1]), (1, 2)), [0]), "no state 7"),
        (lambda: bm.MDP.from_pairs([0, 0], [1, 1], [[1], [1]], [0, 0]), "given twice"),
        (lambda: bm.MDP.from_pairs(["a"], [0], [[1]], [0]), "integer indices"),
        (lambda: bm.MDP.from_pairs([[0], [0, 1]], [0, 1], np.eye(2), [0, 0]), "list of indices"),
        (lambda: bm.MDP.from_pairs([0], [0], [[1]], [0], state_names=[[0, 0]]), "names of the states"),
        (lambda: bm.MDP.from_pairs([0], [0], [[1]], [0], action_names=1), "names of the actions"),
        (lambda: bm.MDP.from_arrays(*FOREST).index((0, [1])), "Unknown state"),
        (lambda: bm.MDP.from_arrays(*FOREST).under([{0: 1}] * 3), "A policy for these 3 states"),
        (lambda: bm.MDP.from_arrays(*FOREST).under({0: {0: [1, 0]}}), "each be one number"),
        (lambda: bm.MarkovChain(np.eye(2)).distribution(1, {0: [1, 0]}), "each be one number"),
        (lambda: bm.MDP.from_pairs([3], [0], [[1]], [0]), "only 1 columns"),
        (lambda: bm.MDP.from_function(lambda state: [("go", 1)], start=0), "of state 0 raised ValueError"),
        (lambda: bm.MDP.from_env("CartPole-v1"), "no exact model"),
        (lambda: bm.MDP.from_env("bellmark/BlackjackDeck-v0"), "no exact model"),
        (lambda: bm.MDP.from_env("Taxi-v4", env_args={"fickle_passenger": True}), "fickle"),
        (lambda: bm.MDP.from_env(gym.wrappers.ClipReward(gym.make("Taxi-v4"), 0, 1)), "wrapper ClipReward"),
        (lambda: bm.MDP.from_function(list, 5), "iterable of names"),
        (lambda: bm.MDP.read(sys.stdin), "a file's name"),
        (lambda: bm.solve("FrozenLake-v1", 1, policy=bm.solve("FrozenLake-v1", horizon=50)), "step to step"),
        (lambda: bm.solve("Taxi-v4"), "Say how rewards add up"),
        (lambda: bm.solve("Taxi-v4", 1.1), "gamma"),
        (lambda: bm.solve("Taxi-v4", 0.9, average=True), "no gamma"),
        (lambda: bm.solve("Taxi-v4", 0.9, tolerence=1), "Did you mean tolerance"),
        (lambda: bm.solve("bellmark/StudentMDP-v0", 1, method="direct"), "needs one"),
        (lambda: bm.solve("bellmark/StudentMDP-v0", 1, policy={"FB": "quit"}), "no action for 'C1', 'C2', 'C3'"),
        (lambda: bm.solve("bellmark/StudentMDP-v0", 1, policy=["study"] * 5), "'FB' has no action 'study'"),
        (lambda: bm.solve(bm.MDP.from_arrays(*FOREST), 0.9, policy=np.full((3, 2), 0.4)), "sum to 0.8"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(bm.BellmarkError, match=message):
        build()


def test_a_successor_listed_twice_adds_up_and_nothing_follows_an_ending():
    assert bm.MDP.from_env("FrozenLake-v1").successors(0, 0) == pytest.approx({0: 2 / 3, 4: 1 / 3})
    assert bm.solve("Taxi-v4", 0.99).values.max() == pytest.approx(20)


def test_frozen_lake_under_each_criterion():
    for settings, value, words in [
        ({"gamma": 1}, 14 / 17, "total reward at gamma 1"),
        ({"horizon": 100}, 0.744190, "over 100 steps"),
        ({"gamma": 0.99}, 0.542026, "gamma 0.99"),
    ]:
        solution = bm.solve("FrozenLake-v1", **settings)
        assert solution.start_value == pytest.approx(value, abs=1e-6)
        assert words in solution.criterion


def test_a_policy_that_never_ends_names_its_states():
    with pytest.raises(bm.BellmarkError, match="the policy never ends from 1, 2, 3, 5, 6, 7"):
        bm.solve("bellmark/Grid4x4-v0", 1, policy=[0] * 16)
    with pytest.warns(bm.Notice, match="never ends from 0, 1, 2, 3, but"):
        assert bm.solve("FrozenLake-v1", 1, policy=[3] * 16).values[0] == 0


def test_loops_at_gamma_1():
    way_out = [("far", "go", "a", 1, 0), ("a", "leave", "end", 1, -5)]
    with pytest.raises(bm.BellmarkError, match="loop through 'a', 'b' gains"):
        bm.solve(listed(*way_out, ("a", "go", "b", 1, 3), ("b", "go", "a", 1, -2)), 1)
    with pytest.raises(bm.BellmarkError, match=r"loop through 'a', 'b' .* cancel"):
        bm.solve(listed(*way_out, ("a", "go", "b", 1, 2), ("b", "go", "a", 1, -2)), 1)
    assert bm.solve(listed(*way_out, ("a", "go", "b", 1, 1), ("b", "go", "a", 1, -2)), 1).value("b") == pytest.approx(
        -7
    )
    resting = bm.solve(listed(*way_out, ("a", "go", "b", 1, 0), ("b", "go", "a", 1, 0)), 1)
    assert (resting.value("far"), resting.action("a")) == (0, "go")


@pytest.mark.parametrize("method", CONTROL)
def test_the_gambler_never_stakes_nothing(method):
    mdp = bm.MDP.from_env("bellmark/Gambler-v0", env_args={"zero_stake": True})
    solution = bm.solve(mdp, 1, method=method)
    assert solution.values[[25, 50, 75]] == pytest.approx([0.16, 0.4, 0.64], abs=1e-6)
    assert solution.policy[1:100].min() > 0
    assert bm.solve(mdp, 1, policy=solution).values == pytest.approx(solution.values, abs=1e-5)


def test_ties_up_to_rounding_are_all_listed_and_the_answer_repeats():
    first, second = (bm.solve("bellmark/Gambler-v0", 1, method="policy-iteration") for _ in range(2))
    assert first.optimal_actions[51] == [1, 49]
    assert first.policy.tolist() == second.policy.tolist()


def test_no_stop_is_silent():
    with pytest.warns(bm.Notice, match="Stopped at max_sweeps, 2"):
        assert not bm.solve(bm.MDP.from_arrays(*FOREST), 0.9, max_sweeps=2).converged
    with pytest.warns(bm.Notice, match="64-bit"):
        huge = bm.solve(bm.MDP.from_arrays(FOREST[0], FOREST[1] * 1e12), 0.9)
    assert abs(huge.values - np.array(FOREST_VALUES) * 1e12).max() <= huge.error_bound < 10


def test_a_huge_penalty_on_an_action_not_taken_costs_no_accuracy():
    assert bm.solve(bm.MDP.from_arrays(FOREST[0], [[0, -1e18], [0, 1], [4, 2]]), 0.9).error_bound < 1e-11


def test_the_average_reward_of_a_periodic_model():
    solution = bm.solve(
        listed(("a", "go", "b", 1, 3), ("b", "go", "a", 1, 1), ("a", "stay", "a", 1, 1.9)), average=True
    )
    assert (solution.gain, solution.action("a")) == (pytest.approx(2), "go")
    assert solution.bias[0] - solution.bias[1] == pytest.approx(1)


def corridor(size, slip=0.2, reward=-1.0):
    """Two actions that mostly move down or up a line, whose lower end is terminal."""
    state, action = np.divmod(np.arange(2, 2 * size), 2)
    successors = np.stack([state - 1, np.minimum(state + 1, size - 1)], axis=1)
    chances = np.where(action[:, None] == [0, 1], 1 - slip, slip)
    matrix = sparse.csr_array((chances.ravel(), successors.ravel(), np.arange(0, 2 * len(state) + 1, 2)))
    return bm.MDP.from_pairs(state, action, matrix, np.full(len(state), reward))


def test_memory_follows_the_non_zeros():
    bm.solve(corridor(60_000), 1, tolerance=1e-2)  # Loads the compiled code.
    tracemalloc.start()
    solution = bm.solve(corridor(100_000), 1, tolerance=1e-2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert abs(solution.values[50_000] + 50_000 / 0.6) <= solution.error_bound <= 1e-2


def scattered(size, successors, ending, seed):
    rng = np.random.default_rng(seed)
    pairs = 3 * size
    columns = rng.integers(size, size=(pairs, successors))
    columns[rng.random(pairs) < ending, 0] = size
    parts = (rng.dirichlet(np.ones(successors), pairs).ravel(), columns.ravel(), np.arange(pairs + 1) * successors)
    matrix = sparse.csr_array(parts, shape=(pairs, size + (ending > 0)))
    return bm.MDP.from_pairs(*np.divmod(np.arange(pairs), 3), matrix, -rng.random(pairs))


LARGE = {
    "random": lambda: scattered(3_000, 5, 0, 0),
    "deterministic": lambda: scattered(3_000, 1, 0.01, 1),
    "rarely ending": lambda: scattered(3_000, 3, 0.02, 2),
    "corridor": lambda: corridor(3_000, 0.45),
    "grid": lambda: bm.MDP.from_env(
        "bellmark/Grid-v0", env_args={"map": ["S" * 45] * 20 + ["..##X" * 8 + "G...."] + ["." * 45] * 20, "slip": 0.3}
    ),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_models_satisfy_the_bellman_equation(name):
    mdp = LARGE[name]()
    model = mdp.parts.dynamics
    for gamma in (0.9, 0.999, *[1] * (name in ("rarely ending", "corridor", "grid"))):
        solution = bm.solve(mdp, gamma, tolerance=1e-5)
        assert (solution.method, solution.converged) == ("accelerated", True)
        pairs = [
            mdp.pair(s, solution.action(s)) if live else model.first_pair[s] for s, live in enumerate(~mdp.is_terminal)
        ]
        exact = np.linalg.solve(np.eye(model.size) - gamma * model.matrix[pairs].toarray(), model.rewards[pairs])
        assert abs(solution.values - exact).max() <= 2e-5
        assert (model.rewards + gamma * (model.matrix @ exact) - exact[model.owners]).max() <= 2e-5
    assert bm.solve(mdp, average=True).converged


def test_the_krylov_solver_is_exact_at_once_on_a_line():
    matrix = sparse.diags_array([0.3, 0.2, 0.5], offsets=[-1, 0, 1], shape=(500, 500)).tocsr()
    right = np.random.default_rng(0).normal(size=500)
    solution = linear.Krylov(matrix, 0.99).solve(right, 1e-12, iterations=1)
    assert solution == pytest.approx(right + 0.99 * (matrix @ solution), abs=1e-11)


def test_a_small_solve_imports_neither_torch_nor_numba(tmp_path):
    (tmp_path / "m.csv").write_text("state,action,next_state,probability,reward\na,go,b,1,1\na,stay,a,1,0\n")
    script = (
        "import sys; from bellmark import cli; assert cli.run(['solve', 'm.csv', '--gamma', '1']) == 0; "
        "assert not {'torch', 'numba', 'matplotlib'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.filterwarnings("ignore::bellmark.Notice")
@pytest.mark.parametrize("seed", [2, 3])
def test_at_gamma_1_the_policy_earns_its_values_where_nearly_all_actions_tie(seed):
    cells = np.random.default_rng(seed).choice(list("." * 16 + "##X"), (45, 45))
    cells[0, 0], cells[-1, -1] = "S", "G"
    arguments = {"map": list(map("".join, cells)), "slip": 0.2, "step_reward": 0, "goal_reward": 1, "trap_reward": -1}
    mdp = bm.MDP.from_env("bellmark/Grid-v0", env_args=arguments)
    solution = bm.solve(mdp, 1)
    process = mdp.under(solution)
    goal, traps = 44, [state for state in mdp.terminal_states if state != 44]
    earned = process.absorption_chances(goal) - process.absorption_chances(traps)
    assert mdp.start @ earned == pytest.approx(solution.start_value, abs=1e-5)


@pytest.mark.filterwarnings("ignore::bellmark.Notice")
@pytest.mark.parametrize("length", [10, 15, 20])
def test_resting_beats_a_slow_sure_loss_but_not_a_free_finish(length):
    walks = [(s, "walk", max(s - 1, 0), 0.9, 0) for s in range(length + 1)]
    walks += [(s, "walk", s + 1, 0.1, -(s == length)) for s in range(length + 1)]
    assert bm.solve(listed(*walks, (0, "rest", 0, 1, 0)), 1).action(0) == "rest"
    assert bm.solve(listed((0, "rest", 0, 1, 0), (0, "go", 1, 1, 0), (1, "go", 2, 1, 0)), 1).action(0) == "go"


@pytest.mark.filterwarnings("ignore::bellmark.Notice")
def test_the_tenth_sweep_is_the_tenth_however_it_is_asked_for():
    mdp, values = bm.MDP.from_arrays(*FOREST), np.zeros(3)
    for _ in range(10):
        values = (FOREST[1].T + 0.9 * FOREST[0] @ values).max(axis=0)
    assert bm.solve(mdp, 0.9, max_sweeps=10).values == pytest.approx(values)
    for settings in ({}, {"record": True}, {"record": True, "max_sweeps": 2}, {"horizon": 12}):
        assert bm.solve(mdp, 0.9, **settings).after(10).values == pytest.approx(values)


def test_the_order_of_the_states_hardly_changes_the_work():
    size = 3_000
    names, (place, action) = np.random.default_rng(0).permutation(size), np.divmod(np.arange(2 * size), 2)
    matrix = sparse.csr_array(
        (np.ones(2 * size), names[(place + 2 * action - 1).clip(0, size - 1)], np.arange(2 * size + 1))
    )
    mdp = bm.MDP.from_pairs(names[place], action, matrix, (place == size - 1) * 1.0)
    discounted, average = bm.solve(mdp, 0.999), bm.solve(mdp, average=True)
    assert discounted.values[names] == pytest.approx(1000 * 0.999 ** np.arange(size)[::-1], abs=1e-6)
    assert average.gain == pytest.approx(1)
    assert max(discounted.iterations, average.iterations) < 20


def test_the_linear_program_is_solved_where_the_interior_point_method_gives_up():
    rng = np.random.default_rng(307)
    chances = rng.random((12, 3, 12)) ** 30
    mdp = bm.MDP.from_arrays(chances / chances.sum(2, keepdims=True), rng.normal(size=(12, 3)), order="sas")
    found, exact = (bm.solve(mdp, 0.99999, method=m, tolerance=0.1) for m in ("linear-programming", "policy-iteration"))
    np.testing.assert_allclose(found.values, exact.values, atol=1e-3)
