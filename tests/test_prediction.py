import pickle
from pathlib import Path

import gymnasium as gym
import numpy as np
import probes
import pytest

import bellmark as bm
from bellmark.runs.metrics import read_metrics

AB = [[("A", 0), ("B", 0)], *[[("B", 1)]] * 6, [("B", 0)]]
AB_TABLE = "episode,state,reward\n1,A,0\n1,B,0\n" + "".join(f"{n},B,1\n" for n in range(2, 8)) + "8,B,0\n"
WALK, LONG_WALK = "bellmark/RandomWalk-v0", "bellmark/RandomWalk19-v0"
ON_TABLES = ["mc-prediction", "td", "n-step-td", "lambda-return", "td-lambda", "batch-mc", "batch-td"]


def sticks_on_20(observation):
    return int(observation[1] >= 20)


def test_ab():
    assert bm.train("batch-mc", bm.Episodes(AB), gamma=1).values == pytest.approx({"A": 0, "B": 0.75})
    assert bm.train("batch-td", bm.Episodes(AB), gamma=1).values == pytest.approx({"A": 0.75, "B": 0.75})
    assert bm.solve(bm.Episodes(AB).mdp, 1).values == pytest.approx([0.75, 0.75])


def test_ab_from_a_table(command):
    Path("ab.csv").write_text(AB_TABLE)
    result = command("train", "batch-td", "ab.csv", "--gamma", 1, "--out", "run", "--json").json
    assert (result["episodes"], result["values"]) == (8, pytest.approx({"A": 0.75, "B": 0.75}))
    assert bm.load("run").value("A") == pytest.approx(0.75)
    assert "A  0.75" in command("train", "batch-td", "ab.csv", "--gamma", 1, "--out", "run").out
    Path("ab.csv").write_text(AB_TABLE + "9,A,5\n")
    assert "holds another run" in command("train", "batch-td", "ab.csv", "--gamma", 1, "--out", "run").complaint


def test_episodes_may_be_interleaved_shuffled_or_cut_short():
    Path("log.csv").write_text("Episode;Step;State;Reward\nx;2;B;\ny;1;B;1,5\nx;1;A;2\ny;2;Sleep;\n")
    assert bm.train("batch-td", "log.csv", gamma=0.5, initial_value=9).values == {"B": 1.5, "A": 2.75, "Sleep": 0}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,1,A,\n1,2,B,1", "line 2.*the reward is blank"),
        ("1,1,A,0\n1,1,B,1", "line 3.*this step twice"),
        ("1,1,A,much", "'much' is not a number"),
        ("1,1,A,", "hold no steps"),
    ],
)
def test_bad_episode_tables(rows, message):
    Path("log.csv").write_text(f"episode,step,state,reward\n{rows}\n")
    with pytest.raises(bm.BellmarkError, match=message):
        bm.train("batch-mc", "log.csv")


@pytest.mark.parametrize("episodes", [[], [["AB"]], [[("A", None), ("B", 1)]], [[("A", np.nan)]], [[("A", "x")]], 3])
def test_bad_episode_lists(episodes):
    with pytest.raises(bm.BellmarkError):
        bm.Episodes(episodes)


@pytest.mark.parametrize(
    ("algorithm", "expected"), [("mc-prediction", [43, 38, 23, 13, 3]), ("td", [40, 30, 20, 13, 3])]
)
def test_driving_home(algorithm, expected):
    places = ["office", "car", "highway", "truck", "street"]
    guesses = [[(place, left)] for place, left in zip(places, [30, 35, 15, 10, 3], strict=True)]
    drive = list(zip(places, np.diff([0, 5, 20, 30, 40, 43]), strict=True))
    agent = bm.train(algorithm, bm.Episodes([*guesses, drive]), gamma=1, step_size=1)
    assert list(agent.values.values()) == expected


def test_first_visits_and_every_visit():
    twice = bm.Episodes([[("A", 1), ("A", 1), ("A", 1)]])
    assert [bm.train("batch-mc", twice, gamma=1, visits=visits).value("A") for visits in ("first", "every")] == [3, 2]


def test_n_step_and_lambda_returns_by_hand():
    episode = bm.Episodes([[("a", 1), ("b", 2), ("c", 4)]])
    common = {"gamma": 0.5, "step_size": 1, "initial_value": 8}
    assert bm.train("td", episode, n_step=2, **common).values == {"a": 1 + 1 + 2, "b": 2 + 2, "c": 4}
    # The returns of one, two and three steps from a are 5, 4 and 3.
    blended = bm.train("lambda-return", episode, trace_decay=0.75, **common).value("a")
    assert blended == 0.25 * 5 + 0.25 * 0.75 * 4 + 0.75**2 * 3


@pytest.mark.parametrize("algorithm", ON_TABLES)
def test_the_random_walks(algorithm):
    assert bm.train(algorithm, WALK, episodes=30_000).weights[1:6, 0] == pytest.approx(np.arange(1, 6) / 6, abs=0.025)
    expected = (np.arange(1, 20) - 10) / 10
    assert bm.train(algorithm, LONG_WALK, episodes=30_000).weights[1:20, 0] == pytest.approx(expected, abs=0.04)


def test_the_logged_error_is_against_the_true_values(tmp_path):
    bm.train("td", WALK, steps=1, initial_value=0.5, out="run")
    (line,) = read_metrics(tmp_path / "run")
    assert (line["rms_error"], line["start_value"], line["true_start_value"]) == pytest.approx(
        (0.235702, 0.5, 0.5), 1e-5
    )


def error_after(algorithm, env, truth, episodes, **settings):
    agents = [bm.train(algorithm, env, episodes=episodes, seed=seed, check=False, **settings) for seed in range(40)]
    return np.mean([np.sqrt(np.mean((agent.weights[1:-1, 0] - truth) ** 2)) for agent in agents])


def test_td_beats_monte_carlo_on_the_walk_and_a_few_steps_beat_one_or_many():
    short = {"truth": np.arange(1, 6) / 6, "episodes": 40, "initial_value": 0.5}
    by_td = error_after("td", WALK, step_size=0.1, **short)
    assert by_td < 0.7 * error_after("mc-prediction", WALK, step_size=0.03, visits="every", **short)
    long = {"truth": (np.arange(1, 20) - 10) / 10, "episodes": 10}
    one, few, many = (error_after("td", LONG_WALK, n_step=n, step_size=0.3, **long) for n in (1, 4, 128))
    assert few < 0.7 * min(one, many)


@pytest.mark.parametrize("trace_decay", [0, 0.6, 1])
@pytest.mark.parametrize("limit", [None, 7])
def test_the_forward_and_backward_views_agree_offline_and_not_online(trace_decay, limit):
    settings = {"episodes": 20, "step_size": 0.02, "gamma": 0.9, "trace_decay": trace_decay, "initial_value": 0.2}
    settings["env_args"] = {"max_episode_steps": limit}
    forward = bm.train("lambda-return", LONG_WALK, offline=True, **settings).weights
    assert bm.train("td-lambda", LONG_WALK, offline=True, **settings).weights == pytest.approx(forward, abs=1e-12)
    assert bm.train("td-lambda", LONG_WALK, **settings).weights != pytest.approx(forward, abs=1e-6)


def test_the_rules_meet_at_their_limits():
    def learned(algorithm, **settings):
        return bm.train(algorithm, LONG_WALK, episodes=10, step_size=0.1, **settings).weights

    assert learned("td-lambda", trace_decay=0) == pytest.approx(learned("td"), abs=1e-12)
    by_monte_carlo = learned("mc-prediction", visits="every")
    assert learned("td", n_step=5000) == pytest.approx(by_monte_carlo, abs=1e-12)
    assert learned("linear-mc") == pytest.approx(by_monte_carlo, abs=1e-12)
    assert learned("linear-td-lambda") == pytest.approx(learned("td-lambda"), abs=1e-12)


def test_accumulating_and_replacing_traces():
    again = bm.Episodes([[("A", 0), ("A", 1)]])
    settings = {"gamma": 1, "step_size": 0.5, "trace_decay": 0.5}
    assert [
        bm.train("td-lambda", again, traces=kind, **settings).value("A") for kind in ("accumulating", "replacing")
    ] == [0.75, 0.5]


@pytest.mark.parametrize("algorithm", ["mc-prediction", "td", "n-step-td", "td-lambda", "lstd", "tdc"])
def test_importance_sampling_gives_the_policys_values_and_not_the_behaviours(algorithm):
    rightward = np.tile([0.3, 0.7], (7, 1))
    agent = bm.train(algorithm, WALK, policy=rightward, behaviour="uniform", steps=1_000_000)
    assert agent.weights[1:6, 0] == pytest.approx(bm.solve(WALK, 1, policy=rightward).values[1:6], abs=0.03)


def test_the_blackjack_value_surfaces():
    agent = bm.train(
        "mc-prediction", "bellmark/Blackjack-v0", policy=sticks_on_20, episodes=5_000_000, env_args={"natural": False}
    )
    mdp = bm.MDP.from_env("bellmark/Blackjack-v0", env_args={"natural": False})
    hands = [state for state in mdp.states if state != "end"]
    exact = bm.solve(mdp, 1, policy={hand: ("hit", "stick")[sticks_on_20(hand)] for hand in hands}).values
    assert [agent.value(hand) for hand in hands] == pytest.approx([exact[mdp.index(hand)] for hand in hands], abs=0.07)
    assert [agent.value(hand) for hand in ((2, 13, 1), (10, 20, 0))] == pytest.approx([-0.277204, 0.434958], abs=0.04)
    assert bm.evaluate(agent, episodes=3000).mean == pytest.approx(-0.353554, abs=0.05)


def test_a_policy_in_every_form_gives_the_same_values(command):
    env, solution = "bellmark/StudentMDP-v0", bm.solve("bellmark/StudentMDP-v0", 1)
    solution.save("best.csv")
    learned = bm.train("q-learning", env, steps=100_000, out="control")
    Path("rule.py").write_text("def choose(observation):\n    return 1 if observation == 0 else 2\n")
    as_dict = {"FB": "quit", "C1": "study", "C2": "study", "C3": "study"}
    for policy in (solution, "best.csv", learned, "control", "rule.py:choose", as_dict):
        for compiled in (True, False):
            agent = bm.train("batch-mc", env, policy=policy, episodes=3, compiled=compiled)
            assert [agent.value(state) for state in ("C1", "C2", "C3")] == [6, 8, 10]
    printed = command("train", "mc-prediction", env, "--policy", "best.csv", "--episodes", 5, "--out", "run")
    assert "the true one is 6" in printed.out
    assert command("eval", "run", "--json").json["mean"] == 6


def test_a_table_policy_for_an_environment_without_a_model():
    rows = "".join(f'"{(total, card, ace)}",0\n' for total in range(32) for card in range(11) for ace in range(2))
    Path("stick.csv").write_text("state,action\n" + rows)
    agent = bm.train("mc-prediction", "Blackjack-v1", policy="stick.csv", episodes=8000)
    assert agent.value((20, 10, 0)) == pytest.approx(0.435, abs=0.13)
    Path("stick.csv").write_text('state,action\n"(20, 10, 0)",0\n')
    with pytest.raises(bm.BellmarkError, match=r"^The policy gives no action for the observation \("):
        bm.train("td", "Blackjack-v1", policy="stick.csv")


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (WALK, {"policy": lambda _: np.random.default_rng().integers(2)}, "gave two answers"),
        (WALK, {"policy": lambda _: 5}, "5 is not one of the environment's actions"),
        (WALK, {"policy": lambda _: [0.5, 0.2]}, "not chances that sum to 1"),
        (WALK, {"policy": lambda _: 1 / 0}, "the policy raised ZeroDivisionError"),
        (WALK, {"policy": "absent.csv"}, "Cannot read absent.csv"),
        (WALK, {"behaviour": lambda _: 1}, "the behaviour never does"),
        ("bellmark/StudentMDP-v0", {"policy": lambda _: 0}, "the mask forbids it"),
        ("bellmark/ShortCorridor-v0", {"policy": {0: "right", 1: "left", 2: "right"}}, "they look alike"),
        ("CartPole-v1", {"policy": {0: 1}, "bins": 3}, "cannot list the observations"),
        (bm.Episodes(AB), {"policy": {"A": 0}}, "cannot be acted in"),
    ],
)
def test_bad_policies(env, settings, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.train("td", env, steps=100, **settings)


def test_an_edited_policy_is_another_run():
    for action, outcome in ((1, None), (0, "code of its policy has been edited")):
        Path("rule.py").write_text(f"def choose(observation):\n    return {action}\n")
        if outcome is None:
            bm.train("td", WALK, policy="rule.py:choose", steps=10, out="run")
        else:
            with pytest.raises(bm.BellmarkError, match=outcome):
                bm.train("td", WALK, policy="rule.py:choose", steps=10, out="run")


def test_a_policy_that_never_ends_has_no_exact_answer_and_says_so(capfd):
    bm.train("td", "bellmark/SimpleGrid-v0", policy=lambda _: 0, steps=300)
    assert "no exact answer" in capfd.readouterr().err


def test_deep_td_learns_a_policys_values(tmp_path):
    rightward = np.tile([0.3, 0.7], (7, 1))
    bm.train("deep-td", WALK, policy=rightward, steps=8000, out="run", learning_rate=5e-4)
    agent = bm.load("run")
    assert [agent.value(s) for s in range(1, 6)] == pytest.approx(
        bm.solve(WALK, 1, policy=rightward).values[1:6], abs=0.06
    )
    assert read_metrics(tmp_path / "run")[-1]["rms_error"] < 0.05
    assert agent.action_probabilities(3) == pytest.approx([0.3, 0.7])


@pytest.mark.parametrize("algorithm", ["linear-td", "deep-td"])
def test_a_function_as_the_policy_of_a_continuous_environment(algorithm):
    def paying():
        return gym.wrappers.TransformReward(
            probes.Choice(gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(2), lambda _: 1), float
        )

    agent = bm.train(algorithm, paying, policy=lambda observation: int(observation[0] > 0), steps=4000)
    assert [agent.value(np.float32([x])) for x in (-0.7, 0.7)] == pytest.approx([0, 1], abs=0.1)
    with pytest.raises(bm.BellmarkError, match="It cannot act"):
        agent.act(np.float32([0]))


@pytest.mark.parametrize("algorithm", ["batch-mc", "batch-td"])
def test_batch_values_do_not_depend_on_the_order_of_cut_episodes(algorithm):
    episodes = [[("A", 2), ("B", None)], [("B", 1)], [("B", 3)]]
    for order in (episodes, episodes[::-1]):
        assert bm.train(algorithm, bm.Episodes(order), gamma=0.5).values == pytest.approx({"A": 3, "B": 2})


def test_batch_td_waits_for_an_ending_at_gamma_1_and_names_states_that_have_none():
    assert bm.train("batch-td", "bellmark/SimpleGrid-v0", steps=400_000).value(30) == pytest.approx(-189.6, rel=0.06)
    with pytest.raises(bm.BellmarkError, match="loop through 'A', 'B'"):
        bm.train("batch-td", bm.Episodes([[("A", 1), ("B", 1), ("A", None)]]), gamma=1)


def test_gymnasiums_flags_in_a_log():
    header = "episode,state,action,reward,next_state,terminated,truncated\n"
    Path("log.csv").write_text(header + "1,s,0,1,s,0,0\n1,s,0,1,s,0,1\n2,s,0,1,s,False,True\n3,u,0,4,s,1,1\n")
    assert bm.train("batch-td", "log.csv", gamma=0.9).values == pytest.approx({"s": 10, "u": 4})
    for text, message in (
        ("run,episode,state,reward\n1,1,A,1\n1,2,B,2\n2,1,B,5\n", "line 4.*comes again"),
        ("episode,state,reward,done\n1,A,1,1\n1,B,2,1\n", "marked done, and yet"),
        ("episode,state,reward,truncated\n1,A,1,1\n", "no next_state column"),
    ):
        Path("log.csv").write_text(text)
        with pytest.raises(bm.BellmarkError, match=message):
            bm.train("batch-td", "log.csv")


def test_features_are_given_the_recorded_states():
    episodes = bm.Episodes([[(state, 2 * state)] for state in (30, 10, 20)])
    assert bm.train("lstd", episodes, features=lambda state: [state]).weights.item() == pytest.approx(2)
    assert bm.train("lstd", episodes).values == pytest.approx({"30": 60, "10": 20, "20": 40}, rel=0.01)
    with pytest.raises(bm.BellmarkError, match="no places for tiles"):
        bm.train("lstd", episodes, features="tiles")
    bm.train("td", episodes, out="first")
    with pytest.raises(bm.BellmarkError, match="states, in the same order"):
        bm.train("td", bm.Episodes([[(state, 0)] for state in (10, 20, 30)]), start_from="first")


@pytest.mark.parametrize("policy", [lambda _: [0.25] * 4, np.full((54, 4), 0.25)])
def test_a_policy_covers_every_phase_of_a_changing_world(policy):
    assert bm.train("td", "bellmark/ShortcutMaze-v0", policy=policy, steps=50_000).value(35) > 0


@pytest.mark.parametrize(
    "algorithm", ["td", "n-step-td", "td-lambda", "lambda-return", "linear-td", "linear-td-lambda", "tdc"]
)
@pytest.mark.parametrize("env", ["Taxi-v4", "bellmark/SimpleGrid-v0"])
def test_default_step_sizes_reach_the_values_of_long_episodes(algorithm, env, command):
    metrics = command("train", algorithm, env, "--json").json["metrics"]
    assert metrics["start_value"] == pytest.approx(metrics["true_start_value"], rel=0.03)


def test_an_agent_that_has_been_used_may_be_pickled():
    agent = bm.train("batch-td", bm.Episodes(AB), gamma=1)
    assert agent.value("A") == pickle.loads(pickle.dumps(agent)).value("A") == pytest.approx(0.75)


def test_an_episode_table_names_a_guessed_encoding_and_no_blank_action():
    Path("log.csv").write_bytes("episode,state,action,reward\n1,Köln,x,1\n1,Zürich,,\n2,Zürich,y,2\n".encode("cp1252"))
    with pytest.warns(bm.Notice, match="was read as"):
        mdp = bm.Episodes.read("log.csv").mdp
    assert (mdp.actions, mdp.actions_in("Zürich")) == (["x", "y"], ["y"])
