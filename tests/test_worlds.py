"""The finite worlds against the textbooks' values, and their environments against their models."""

import pickle
from collections import Counter
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import bellmark as bm
from bellmark.envs.finite.blackjack import BUST, EMPTY, drawn_to, with_card
from bellmark.envs.worlds import WORLDS

FINITE = [name for name, (_, entry_point, _) in WORLDS.items() if ".finite." in entry_point]


def model(name, **arguments):
    return bm.MDP.from_env(f"bellmark/{name}-v0", env_args=arguments)


def near(values, error=1e-6):
    return pytest.approx(values, abs=error)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FINITE)
def test_each_passes_gymnasiums_checker_and_draws_its_state(name):
    env = gym.make(name, render_mode="rgb_array")
    check_env(env.unwrapped)
    env.reset(seed=0)
    env.action_space.seed(0)
    frames = {env.render().tobytes()}
    for _ in range(20):
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
        frames.add(env.render().tobytes())
    assert len(frames) > 1
    assert (pickle.loads(pickle.dumps(env)).render() == env.render()).all()


@pytest.mark.parametrize("name", [name for name in FINITE if "Deck" not in name])
def test_each_environment_samples_its_model(name):
    env, mdp, rng = gym.make(name).unwrapped, bm.MDP.from_env(name), np.random.default_rng(0)
    env.reset(seed=0)
    for index in rng.choice(np.flatnonzero(~mdp.is_terminal), 4):
        state = mdp.states[index]
        action = mdp.actions_in(state)[rng.integers(len(mdp.actions_in(state)))]
        reached, rewards = Counter(), []
        for _ in range(1_000):
            _, info = env.reset(options={"state": state})
            _, reward, ended, _, _ = env.step(env.action_space.start + mdp.action_index(action))
            reached[mdp.states[env.state_dict()["state"]]] += 1 / 1_000
            rewards.append(reward)
            assert ended == mdp.is_terminal[env.state_dict()["state"]]
        chances = mdp.successors(state, action)
        assert reached.keys() <= chances.keys()
        assert {successor: reached[successor] for successor in chances} == near(chances, 0.06)
        assert np.mean(rewards) == near(mdp.reward(state, action), 1e-9 + np.std(rewards) / 7)
        mask = info.get("action_mask", np.ones(len(mdp.actions)))
        assert [mdp.actions[place] for place in np.flatnonzero(mask)] == mdp.actions_in(state)


def test_the_student_mdp():
    mdp = model("StudentMDP")
    uniform, best = bm.solve(mdp, 1, policy="uniform"), bm.solve(mdp, 1)
    assert uniform.values == near(np.array([-30, -17, 35, 96, 0]) / 13)
    assert uniform.q("C3") == near({"study": 10, "pub": 4.769231})
    assert uniform.q("C1") == near({"facebook": -3.307692, "study": 0.692308})
    assert best.values == near([6, 6, 8, 10, 0])
    assert best.policy.tolist() == ["quit", "study", "study", "study", None]
    assert best.q("C3")["pub"] == near(9.4)
    assert bm.solve(mdp, 0.9, policy="uniform").values == near([-2.123663, -1.484477, 2.158158, 7.018129, 0])
    assert bm.solve(mdp, 0.9).values == near([3.87, 4.3, 7, 10, 0])
    assert bm.solve(mdp, 0.9).q("C3")["pub"] == near(7.894)


def test_the_4x4_grid_sweep_by_sweep():
    mdp, states = model("Grid4x4"), [1, 2, 3, 5, 6]
    uniform, best = bm.solve(mdp, 1, policy="uniform", record=True), bm.solve(mdp, 1)
    for sweep, values in {
        1: [-1] * 5,
        2: [-1.75, -2, -2, -2, -2],
        3: [-2.4375, -2.9375, -3, -2.875, -3],
        10: [-6.137970, -8.352356, -8.967316, -7.737396, -8.427826],
    }.items():
        assert uniform.sweeps[sweep, states] == near(values)
    assert uniform.values[states] == near([-14, -20, -22, -18, -20])
    assert bm.solve(mdp, 1, policy=uniform.after(3)).values == near(best.values)
    assert " ".join(map("".join, best.optimal_actions)) == " w w sw n nw nesw s n nesw es s ne e e "
    in_place = bm.solve(mdp, 1, policy="uniform", record=True, method="in-place")
    assert in_place.sweeps[1, :4] == near([0, -1, -1.25, -1.3125])
    paths = bm.solve(model("Grid4x4", corners=1), 1, record=True).sweeps
    assert paths.tolist() == [[-min(k, sum(divmod(state, 4))) for state in range(16)] for k in range(7)]


@pytest.mark.parametrize(
    ("name", "arguments", "steps", "wandering"),
    [
        ("SimpleGrid", {}, 7, 189.6023),
        ("WindyGrid", {}, 15, 6146.3071),
        ("WindyGrid", {"king": True}, 7, 2544.4322),
        ("WindyGrid", {"king": True, "stay": True}, 7, None),
        ("GustyGrid", {"king": True}, 10.964609, 1474.0100),
        ("GustyGrid", {}, 20.628258, 3806.7843),
        ("CliffGrid", {}, 13, None),
        ("CliffGrid", {"fall": "ends"}, 13, None),
    ],
)
def test_the_grid_family(name, arguments, steps, wandering):
    mdp = model(name, **arguments)
    assert bm.solve(mdp, 1).start_value == near(-steps)
    assert bm.solve(model(name, goal_reward=0, **arguments), 1).start_value == near(1 - steps)
    if wandering:
        assert mdp.start @ mdp.under("uniform").absorption_times() == near(wandering, 1e-4)


def test_exploring_beside_the_cliff():
    mdp = model("CliffGrid")
    exploring = [
        [0.025 + (0.9 / len(best) if action in best else 0) for action in mdp.actions]
        for best in bm.solve(mdp, 1).optimal_actions
    ]
    assert bm.solve(mdp, 1, policy=exploring).start_value == near(-50.8, 1e-4)
    assert bm.solve(mdp, 0.9).start_value == near(-7.458134)
    assert mdp.successors(13, "down") == {0: 1}
    assert mdp.reward(13, "down") == -100


def test_the_large_grid_and_the_random_walks():
    assert bm.solve(model("LargeGrid"), 0.9).start_value == near(0.9**15)
    for name, values, length in (("RandomWalk", np.arange(1, 6) / 6, 9), ("RandomWalk19", np.arange(-9, 10) / 10, 100)):
        mdp = model(name)
        assert bm.solve(mdp, 1, policy="uniform").values[1:-1] == near(values)
        assert mdp.start @ mdp.under().absorption_times() == near(length)


def test_the_aliased_grid():
    mdp, env = model("AliasedGrid"), gym.make("bellmark/AliasedGrid-v0")
    seen = [tuple(env.reset(options={"state": state})[0]) for state in range(5, 10)]
    assert (len(set(seen)), seen[1]) == (4, seen[3])
    for p, values in {0.5: [96, 97, 100, 97, 96], 0.95: [97.8947, 98.8947, 100, 61, 60]}.items():
        grey = {"right": p, "left": 1 - p}
        policy = {5: "right", 6: grey, 7: "down", 8: grey, 9: "left"}
        assert bm.solve(mdp, 1, policy=policy).values[5:] == near(values, 1e-4)
    assert bm.solve(mdp, 1).start_value == near(98.8)
    assert bm.solve(mdp, 1, policy="uniform").start_value == near(-34.52)
    assert bm.solve(model("SkullGrid"), 1).start_value == near(98)


def test_a_grid_can_show_one_coordinate():
    for observe, seen in (("x", [0, 1]), ("y", [3, 3]), ("cell", [30, 31])):
        env = gym.make("bellmark/WindyGrid-v0", observe=observe)
        assert [env.reset(seed=0)[0], env.step(1)[0]] == seen


def test_the_short_corridor():
    for p, value in {0.5: -12, 0.95: -44.210526, 0.05: -82.105263, 2 - 2**0.5: -11.656854}.items():
        assert bm.solve(model("ShortCorridor"), 1, policy=[[1 - p, p]] * 4).start_value == near(value)


def test_the_mazes_change_between_episodes():
    assert bm.solve(model("DynaMaze"), 0.95).start_value == near(0.513342)
    for name, steps, values in (("Blocking", 1_000, (0.630249, 0.463291)), ("Shortcut", 3_000, (0.463291, 0.630249))):
        env, twin = (gym.make(f"bellmark/{name}Maze-v0").unwrapped for _ in range(2))
        for _ in range(2):
            env.reset(seed=0)
            for _ in range(steps // 2):
                env.step(3)
            twin.load_state_dict(env.state_dict())
            assert bm.solve(twin, 0.95).start_value == bm.solve(env, 0.95).start_value == near(values[0])
        twin.reset(seed=0)
        assert bm.solve(twin, 0.95).start_value == near(values[1])


def test_the_gambler():
    values = bm.solve(model("Gambler"), 1).values
    assert values[[25, 50, 75, 1, 10, 51, 99]] == near([0.16, 0.4, 0.64, 0.002066, 0.043463, 0.403098, 0.964333])
    assert bm.solve(model("Gambler", p=0.25), 1).values[[25, 50]] == near([0.0625, 0.25])
    env = gym.make("bellmark/Gambler-v0", p=1)
    env.reset(options={"state": 3})
    assert env.step(50)[0] == 6  # A stake beyond the capital is the whole capital.


def test_jacks_car_rental():
    mdp = model("CarRental")
    states = [mdp.index(cars) for cars in [(0, 0), (10, 10), (20, 20), (20, 0), (0, 20)]]
    best = bm.solve(mdp, 0.9, method="policy-iteration", start_policy=[0] * 441, record=True)
    assert best.sweeps[0, states] == near([407.1790, 550.7494, 611.4034, 473.4981, 545.0843], 1e-4)
    assert best.values[states] == near([421.4141, 574.9483, 636.9896, 554.9477, 567.7685], 1e-4)
    assert best.policy[states].tolist() == [0, 0, 0, 5, -4]
    assert "".join(map(str, best.policy[-21:])) == "555544333322222111000"
    policies = np.array([[0] * 441] + [best.after(k).policy for k in range(len(best.sweeps))])
    assert (policies[1:] != policies[:-1]).sum(axis=1).tolist() == [318, 272, 79, 8, 0]


def sticking_from(mdp, total):
    return {state: "hit" if state[1] in range(total) else "stick" for state in mdp.states if state != "end"}


def test_blackjack():
    for natural, values in {False: (-0.046556, -0.353554, -0.079295), True: (-0.043113, -0.350111, -0.075852)}.items():
        mdp = model("Blackjack", natural=natural)
        policies = (None, sticking_from(mdp, 20), sticking_from(mdp, 17))
        assert [bm.solve(mdp, 1, policy=policy).start_value for policy in policies] == near(values)
    best = bm.solve(mdp, 1)
    assert bm.solve(mdp, 1, policy=policies[1]).value((2, 13, 1)) == near(-0.277204)
    assert best.value((2, 13, 1)) == near(0.046636)
    for soft, totals in enumerate(([17, 13, 13, 12, 12, 12, 17, 17, 17, 17], [19, *[18] * 7, 19, 19])):
        for shown, least in enumerate(totals, 1):
            assert [t for t in range(12, 22) if best.action((shown, t, soft)) == "stick"] == list(range(least, 22))
    assert best.q((10, 16, 0)) == near({"stick": -0.575782, "hit": -0.569307})
    assert best.q((1, 21, 0))["stick"] == near(0.638442)
    assert [drawn_to(with_card(EMPTY, card), 17)[BUST, 0] for card in (1, 6, 10)] == near([0.115286, 0.42315, 0.212109])


def test_blackjack_from_a_lasting_deck():
    env, results, totals = gym.make("bellmark/BlackjackDeck-v0").unwrapped, Counter(), set()
    env.reset(seed=0)
    for _ in range(20_000):
        (observation, _), ended = env.reset(), False
        while not ended:
            totals.add(observation[1])
            observation, reward, ended, _, _ = env.step(int(observation[1] >= 20))
        results[reward] += 1 / 20_000
    assert results == near({1: 0.293, 0: 0.056, -1: 0.651}, 0.01)
    assert totals == set(range(4, 22))
    assert Counter(card for cards in env.state_dict().values() for card in cards) == dict.fromkeys(range(1, 10), 4) | {
        10: 16
    }


def test_a_grid_from_a_text_map():
    Path("maze.txt").write_bytes("\ufeff\r\ns  -5  G+10\r\n.  #   .\r\n.  .   .\r\n\r\n".encode())
    assert bm.solve(model("Grid", map="maze.txt"), 1).start_value == near(5)
    assert bm.solve(model("Grid", map="maze.txt", step_reward=-2), 1).action(6) == "right"
    assert model("Grid", map=["..G", ".S.", "..."], slip=0.2).successors(4, "up") == near({7: 0.8, 3: 0.1, 5: 0.1})
    for arguments, message in [
        ({"map": "S..\n.G"}, "line 2: it has 2 cells"),
        ({"map": "S.?\n..G"}, r"line 1: '\?' is not a cell"),
        ({"map": ["..G"]}, "no start"),
        ({"map": "absent.txt"}, "Cannot read absent.txt"),
        ({"wind": (1, 2)}, "2 strengths"),
        ({"slip": 2}, "Bad value 2 for slip"),
        ({"slips": 0}, "Did you mean slip"),
    ]:
        with pytest.raises(bm.BellmarkError, match=message):
            model("Grid", **arguments)


def test_a_run_knows_its_map():
    Path("maze.txt").write_text("S.G")
    arguments = {"env_args": {"map": "maze.txt"}, "steps": 50, "out": "run"}
    bm.train("dqn", "bellmark/Grid-v0", **arguments)
    Path("maze.txt").write_text("G.S")
    with pytest.raises(bm.BellmarkError, match="environment"):
        bm.train("dqn", "bellmark/Grid-v0", **arguments)


def test_training_takes_a_worlds_own_gamma():
    assert bm.train("dqn", "bellmark/DynaMaze-v0", steps=10).gamma == 0.95
    assert bm.train("dqn", "bellmark/BlackjackDeck-v0", steps=10).gamma == 1
    assert bm.train("dqn", "bellmark/Gambler-v0", steps=10, gamma=0.5).gamma == 0.5
