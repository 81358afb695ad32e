import numpy as np
import pytest

import bellmark as bm
from bellmark.mdp.solving import METHODS

GRID, WINDY = "bellmark/Grid4x4-v0", "bellmark/WindyGrid-v0"


def test_sweeps_are_the_textbooks():
    solver = bm.SolverStepper("iterative", GRID, policy="uniform")
    assert not solver.view.values.any()
    assert solver.step(2).values[:4].tolist() == [0, -1.75, -2, -2]
    assert solver.step(8).values[1] == pytest.approx(-6.137970)
    end = solver.step(10_000)
    assert end.finished and 100 < end.steps < 1_000 and end.error < 1e-6
    assert end.values[:4] == pytest.approx([0, -14, -20, -22], abs=1e-5)
    assert end.greedy[1].tolist() == [False, False, False, True]


@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"direct", "iterative"}))
def test_every_solver_ends_at_the_exact_answer(method, gamma):
    solver = bm.SolverStepper(method, "bellmark/GustyGrid-v0", gamma)
    end = solver.step(100_000)
    assert end.finished and end.error < 1e-6
    assert solver.step().steps == end.steps


def test_a_learner_learns_what_train_does_however_it_is_stepped():
    learner = bm.LearnerStepper("sarsa-lambda", WINDY, horizon=3_000, seed=4)
    learner.step(7), learner.play(2, max_steps=1_000)
    view = learner.step(3_000 - learner.view.steps)
    weights = bm.train("sarsa-lambda", WINDY, steps=3_000, seed=4).weights
    assert (view.action_values[view.world.playable] == weights[view.world.playable]).all()
    assert view.exact[30] == pytest.approx(-15)


def test_traces_fade_along_the_path():
    learner = bm.LearnerStepper("sarsa-lambda", "bellmark/SimpleGrid-v0", trace_decay=0.5, epsilon=1, seed=1)
    path = [30, *(learner.step().state for _ in range(5))]
    expected = np.zeros(70)
    for age, state in zip(range(5, 0, -1), path, strict=False):
        expected[state] = 0.5**age
    assert learner.view.traces.tolist() == expected.tolist()
    assert bm.LearnerStepper("sarsa", WINDY).view.traces is None


def test_prediction_is_set_against_the_policys_values():
    view = bm.LearnerStepper("td", "bellmark/RandomWalk-v0", initial_value=0.5).view
    assert view.error == pytest.approx(0.235702, abs=1e-6)
    assert not view.greedy.any()


def test_a_changing_maze_shows_its_present_walls():
    learner = bm.LearnerStepper("dyna-q", "bellmark/BlockingMaze-v0", epsilon=0.3)
    assert learner.view.exact[48] == pytest.approx(0.630249, abs=1e-6)
    learner.step(1_000), learner.play()
    assert learner.step().exact[48] == pytest.approx(0.463291, abs=1e-6)


def test_a_bandits_posteriors_and_regret():
    view = bm.BanditStepper("thompson", [0.2, 0.7]).step(300)
    assert view.steps == 300 and view.pulls[1] > 250
    assert view.regret == pytest.approx(0.5 * view.pulls[0])
    means = np.linspace(0, 1, 2_001)
    assert np.trapezoid(view.posteriors(means) * means, means) == pytest.approx(
        (view.successes + 1) / (view.pulls + 2), 1e-3
    )
    assert bm.BanditStepper("greedy", [1, 1]).step(500).pulls.min() == 0  # It has no floor, as a served one does.


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: bm.LearnerStepper("dqn", WINDY), "no table"),
        (lambda: bm.LearnerStepper("sarsa", "CartPole-v1"), "no model"),
        (lambda: bm.SolverStepper("value-iteration", GRID).step(-1), "whole number"),
        (lambda: bm.BanditStepper("ucb1", [0.5, 2]), "from 0 to 1"),
        (lambda: bm.BanditStepper("ucb1", ["a", "b"]), "from 0 to 1"),
    ],
)
def test_bad_input(make, words):
    with pytest.raises(bm.BellmarkError, match=words):
        make()
