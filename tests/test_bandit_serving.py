import copy
import csv
import math
import os
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import bellmark as bm
from bellmark.bandits.settings import CONTEXTUAL, RULES

QUICK = [rule + {"gittins": ":0.9", "bayes-optimal": ":8"}.get(rule, "") for rule in RULES]


def visitor(rng):
    return {"age": float(rng.integers(18, 80)), "land": str(rng.choice(["se", "NA", "=1+1", 'a,"b"']))}


def serve(bandit, rng, steps):
    choices = []
    for _ in range(steps):
        choices.append(bandit.choose(visitor(rng)))
        bandit.update(choices[-1], int(rng.random() < 0.5))
    return choices


def estimates(bandit, context):
    bandit.probabilities(context)
    memory = bandit.frozen()[2]
    return memory.estimates, memory.widths


@pytest.mark.parametrize("rule", QUICK)
def test_untried_arms_share_evenly_and_the_seed_repeats_it(rule):
    first, second = (
        [bandit.choose([1.0]) for _ in range(1_000)] for bandit in (bm.Bandit(rule, ["a", "b"], seed=3) for _ in "12")
    )
    assert first == second
    assert 440 < Counter(choice.arm for choice in first)["a"] < 560


@pytest.mark.parametrize("rule", QUICK)
def test_propensities_are_the_true_chances_and_keep_the_floor(rule):
    bandit = bm.Bandit(rule, 3, seed=0)
    bandit.update([0, 1, 2, 0, 1, 2, 0], [1, 0, 1, 1, 0, 0, 0], np.arange(7.0)[:, None])
    choices = [bandit.choose([3.0]) for _ in range(12_000)]
    assert min(choice.propensity for choice in choices) >= 0.05 / 3 - 1e-12
    for arm, chance in bandit.probabilities([3.0]).items():
        weights = [1 / choice.propensity for choice in choices if choice.arm == arm]
        assert len(weights) / 12_000 == pytest.approx(chance, abs=0.02)
        assert abs(sum(weights) - 12_000) <= 4 * math.hypot(*weights)


@pytest.mark.parametrize("rule", [*QUICK, "linucb:window=7", "thompson:discount=0.9"])
def test_a_saved_bandit_goes_on_as_if_it_had_not_stopped(rule):
    bandit = bm.Bandit(rule, ["a", 7, "c"], seed=1)
    serve(bandit, np.random.default_rng(0), 30)
    bandit.retire_arm("c")
    bandit.save("b.safetensors")
    loaded = bm.load("b.safetensors")
    assert loaded.arms == ["a", 7]
    assert serve(loaded, np.random.default_rng(1), 40) == serve(bandit, np.random.default_rng(1), 40)


def test_an_unseeded_bandit_does_not_repeat_its_draws_at_each_load():
    bm.Bandit("thompson", 50).save("b.safetensors")
    assert len({bm.load("b.safetensors").choose().arm for _ in range(8)}) > 1


@pytest.mark.parametrize("rule", [rule for rule in QUICK if rule != "gradient"])
def test_batches_in_any_order_equal_one_whole_fit(rule):
    rng = np.random.default_rng(0)
    arms, rewards, contexts = rng.integers(3, size=60), rng.integers(2, size=60), [visitor(rng) for _ in range(60)]
    whole, parts = bm.Bandit(rule, 3), bm.Bandit(rule, 3)
    whole.update(arms, rewards, contexts)
    for arm in (2, 0, 1):
        rows = np.flatnonzero(arms == arm)[::-1]
        parts.update(arms[rows], rewards[rows], [contexts[row] for row in rows])
    assert parts.probabilities(contexts[0]) == pytest.approx(whole.probabilities(contexts[0]), abs=0.01)
    assert parts.means == pytest.approx(whole.means)


def test_every_bound_uses_the_new_total():
    bandit = bm.Bandit("ucb1", ["a", "b", "c"], floor=0)
    bandit.update(["a"] * 8 + ["b", "b"] + ["c"] * 8, [1] * 8 + [0, 0] + [0] * 8)
    assert bandit.choose() == ("a", 1)
    # The bounds of a and b are 1 + sqrt(ln t) / 2 and sqrt(ln t), which cross at t = e^4.
    bandit.update(["c"] * 36, [0] * 36)
    assert bandit.choose() == ("a", 1)
    bandit.update(["c"], [0])
    assert bandit.choose() == ("b", 1)


def test_the_linear_fit_is_ridge_regression_whatever_the_units():
    rng = np.random.default_rng(0)
    contexts, query = rng.normal(size=(40, 3)), rng.normal(size=3)
    rewards = contexts @ [1, -2, 0] + rng.normal(size=40)
    centred, offset = contexts - contexts.mean(0), query - contexts.mean(0)
    inverse = np.linalg.inv(centred.T @ centred + np.diag(contexts.var(0)))
    exact = rewards.mean() + offset @ inverse @ centred.T @ rewards, 0.5 * math.sqrt(1 / 40 + offset @ inverse @ offset)
    for scale, shift in ((1, 0), (np.array([1e-12, 1e9, 3]), np.array([0, 0, 2_024]))):
        bandit = bm.Bandit("linucb", 1, noise=0.5)
        bandit.update([0] * 40, rewards, contexts * scale + shift)
        assert np.ravel(estimates(bandit, query * scale + shift)) == pytest.approx(exact)


@pytest.mark.parametrize("rule", CONTEXTUAL)
def test_contextual_rules_learn_numbers_and_late_categories_in_any_units(rule):
    bandit, rng, right = bm.Bandit(rule, ["young", "old", "island"], seed=0), np.random.default_rng(0), []
    for step in range(3_000):
        age, land = rng.uniform(18, 80), str(rng.choice(["se", "no", "is"][: 2 + (step > 1_000)]))
        means = {"young": 80 - age, "old": age - 18, "island": 100 * (land == "is")}
        choice = bandit.choose({"land": land, "seconds old": age * 3e7})
        bandit.update(choice, 1e4 + means[choice.arm] + 10 * rng.normal())
        right.append(choice.arm == max(means, key=means.get))
    assert np.mean(right[2_000:]) > 0.92


def test_a_window_holds_just_the_newest_rewards_and_a_discount_weighs_them():
    rng = np.random.default_rng(0)
    arms, rewards, contexts = rng.integers(2, size=47), rng.normal(size=47), rng.normal(size=(47, 2))
    rewards[3] = 1e15
    windowed, fresh, discounted = (
        bm.Bandit("linucb:window=20", 2),
        bm.Bandit("linucb", 2),
        bm.Bandit("ucb:discount=0.9", 2),
    )
    windowed.update(arms, rewards, contexts)
    fresh.update(arms[-20:], rewards[-20:], contexts[-20:])
    assert np.array(estimates(windowed, [1, 2])) == pytest.approx(np.array(estimates(fresh, [1, 2])))
    discounted.update(arms[4:], rewards[4:])
    weights = 0.9 ** np.arange(42, -1, -1) * (arms[4:] == 1)
    assert (discounted.counts[1], discounted.means[1]) == pytest.approx(
        (weights.sum(), np.average(rewards[4:], None, weights))
    )


@pytest.mark.parametrize("rule", QUICK)
def test_arms_come_and_go(rule):
    bandit, rng = bm.Bandit(rule, ["a", "b"], seed=0), np.random.default_rng(0)
    late = serve(bandit, rng, 5)[0]
    bandit.add_arm("c")
    bandit.retire_arm(late.arm)
    before = bandit.counts[late.arm]
    bandit.update(late, 1)
    assert {choice.arm for choice in serve(bandit, rng, 400)} == {"a", "b", "c"} - {late.arm}
    bandit.add_arm(late.arm)
    assert (bandit.counts[late.arm], bandit.arms) == (before + 1, ["a", "b", "c"])


@pytest.mark.parametrize(
    ("rule", "arguments", "cause"),
    [
        ("thompson", ("a", 2, [1], 0.5), "from 0 to 1, not 2"),
        ("gittins:0.9", ("a", 0.5, [1], 0.5), "0 or 1"),
        ("linucb", (["a", "b"], [1, math.nan], [[1], [2]], [0.5, 0.5]), "finite"),
        ("ucb", ("a", "1", [1], 0.5), "must be a number"),
        ("ucb", (["a", "z"], [1, 1], [[1], [2]], [0.5, 0.5]), "no arm 'z'"),
        ("ucb", (["a", "b"], [1]), "lists of 2"),
        ("ucb", ("a", 1, [1]), "propensity"),
        ("linucb", ("a", 1, None, 0.5), "needs a context"),
        ("linucb", ("a", 1, ["one"], 0.5), "a number.*text"),
        ("linucb", ("a", 1, [math.inf], 0.5), "finite number or text"),
    ],
)
def test_a_refused_update_changes_nothing(tmp_path, rule, arguments, cause):
    bandit = bm.Bandit(rule, ["a", "b"], seed=0, log="log.csv")
    bandit.update(bandit.choose([0.5]), 1)
    before, log = bandit.record(), (tmp_path / "log.csv").read_bytes()
    with pytest.raises(bm.BellmarkError, match=cause):
        bandit.update(*arguments)
    np.testing.assert_equal(vars(bandit.record()), vars(before))
    assert (tmp_path / "log.csv").read_bytes() == log


def test_a_log_of_other_columns_is_left_alone(tmp_path):
    (tmp_path / "notes.csv").write_text("arm,reward\nmine,1\n")
    bandit = bm.Bandit("ucb", 2, log="notes.csv")
    with pytest.raises(bm.BellmarkError, match="Use a new log"):
        bandit.update(bandit.choose(), 1)
    assert ((tmp_path / "notes.csv").read_text(), bandit.means) == ("arm,reward\nmine,1\n", {})


def test_threads_lose_nothing(tmp_path):
    bandit = bm.Bandit("linear-thompson", 3, seed=0, log="log.csv")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: serve(bandit, np.random.default_rng(seed), 500), range(4)))
    assert sum(bandit.counts.values()) == 2_000
    with (tmp_path / "log.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert [len(row) for row in rows] == [len(header)] * 2_000


@pytest.mark.filterwarnings("ignore::bellmark.Notice")
def test_its_log_can_be_judged(tmp_path):
    arms = ["=cmd()", "é, ü", "3"]
    serve(bm.Bandit("linear-thompson", arms, seed=0, log="log.csv"), np.random.default_rng(0), 2_000)
    with (tmp_path / "log.csv").open(encoding="utf-8", newline="") as file:
        assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)
    serve(other := bm.Bandit("linear-thompson", arms, seed=1), np.random.default_rng(9), 100)
    other.save("b.safetensors")
    for policy in (*(f"arm:{arm}" for arm in arms), "b.safetensors"):
        result = bm.evaluate_log("log.csv", policy, context=["age", "land"])
        assert (result.rows, result["dr"].value) == (2_000, pytest.approx(0.5, abs=0.2))


def test_a_damaged_file_is_refused_and_other_commands_say_what_it_is(command, tmp_path):
    bandit = bm.Bandit("ucb:window=5", 2)
    record = bandit.record()
    for damage in ({"window_arms": np.full(5, 99)}, {"counts": np.zeros(9)}, {"offered": np.zeros(2, bool)}):
        replace(record, tensors=record.tensors | damage).write(tmp_path / "b.safetensors")
        with pytest.raises(bm.BellmarkError, match="damaged"):
            bm.load("b.safetensors")
    bandit.save("b.safetensors")
    for words in (["eval"], ["watch"], ["arena", "random"]):
        assert "holds a bandit" in command(*words, "b.safetensors").complaint


@pytest.mark.parametrize("arms", [[], 0, "ab", ["a", "a "], [1, "1"], [" "], [1.5], {"a", "b"}])
def test_arms_that_a_log_could_not_tell_apart_are_refused(arms):
    with pytest.raises(bm.BellmarkError, match="arm"):
        bm.Bandit("ucb", arms)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("number", [np.float32("inf"), np.float16("nan"), 10**400])
def test_no_type_of_number_gets_past_the_limits(number):
    bandit = bm.Bandit("linucb", 2)
    bandit.update(choice := bandit.choose({"x": np.float32(1)}), np.float32(1))
    for bad in (lambda: bandit.update(choice, number), lambda: bandit.choose({"x": number})):
        with pytest.raises(bm.BellmarkError, match="finite"):
            bad()
    assert sum(bandit.counts.values()) == 1


def test_threads_may_save_at_once():
    bandit = bm.Bandit("thompson", 2_000)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(bandit.save, ["b.safetensors"] * 40))
    assert len(bm.load("b.safetensors").arms) == 2_000


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forks_draw_afresh():
    bandit, (read, write), choices = bm.Bandit("thompson", 10), os.pipe(), set()
    for _ in range(2):
        if not (child := os.fork()):
            os.write(write, bytes(bandit.choose().arm for _ in range(20)))
            os._exit(0)
        os.waitpid(child, 0)
        choices.add(os.read(read, 20))
    assert len(choices) == 2


def test_it_goes_on_choosing_when_categories_outnumber_its_features():
    bandit = bm.Bandit("linucb", 2)
    bandit.probabilities({"other": 1.0})
    for city in range(260):
        choice = bandit.choose({"city": str(city), "age": 1.0})
    bandit.update(choice, 1)
    assert len(bandit.record().description["context"]["features"]) == 256


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy, lambda bandit: pickle.loads(pickle.dumps(bandit))])
def test_a_copy_is_a_bandit_of_its_own(copied, tmp_path, monkeypatch):
    bandit = bm.Bandit("linear-thompson:window=15", ["a", "b"], seed=0, log="log.csv")
    serve(bandit, np.random.default_rng(0), 20)
    twin = copied(bandit)
    monkeypatch.chdir(tmp_path.parent)
    assert serve(twin, np.random.default_rng(1), 20) == serve(bandit, np.random.default_rng(1), 20)
    assert len((tmp_path / "log.csv").read_text().splitlines()) == 61
    for each in (twin, bandit):
        each.add_arm("c")
    unseeded = bm.Bandit("thompson", 10)
    assert len({tuple(each.choose().arm for _ in range(30)) for each in (copied(unseeded), unseeded)}) == 2


def test_retired_arms_do_not_count_against_a_saved_plan(monkeypatch):
    monkeypatch.setattr("bellmark.bandits.information.MOST_STATES", 20)
    bandit = bm.Bandit("bayes-optimal:3", ["a", "b"])
    bandit.update(["a", "b"], [1, 0])
    bandit.retire_arm("a")
    bandit.add_arm("c")
    bandit.save("b.safetensors")
    loaded = bm.load("b.safetensors")
    assert (loaded.arms, loaded.means) == (["b", "c"], {"a": 1, "b": 0})
