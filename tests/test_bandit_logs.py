import subprocess
import sys

import numpy as np
import pytest
import scipy.stats
import xlsxwriter

import bellmark as bm
from bellmark.core.intervals import half_interval
from bellmark.tables.writer import write

pytestmark = pytest.mark.filterwarnings("ignore::bellmark.Notice")
CONTEXT = ["heat", "shop"]
BY_SHOP = np.array([[0.0, 0.3], [0.2, 0.0], [0.1, 0.1]])


def confounded(seed, rows=2_000):
    """The logger favours the first arm when it is hot, and then every arm pays more. `rule` is worth 0.525."""
    rng = np.random.default_rng(seed)
    heat, shop = rng.uniform(-1, 1, rows), rng.integers(2, size=rows)
    chances = np.exp([1.5 * heat, 0.7 * shop, 0 * heat])
    chances /= chances.sum(0)
    arm = (rng.random(rows) > chances.cumsum(0)).sum(0)
    reward = rng.random(rows) < 0.3 + 0.25 * heat + BY_SHOP[arm, shop]
    rule = np.where(shop == 1, np.where(heat > -0.5, 0, 2), 1)
    columns = {"arm": arm, "reward": reward.astype(int), "propensity": chances[arm, np.arange(rows)]}
    return columns | {"heat": heat, "shop": shop, "rule": rule}


TRUTH = {"uniform": 0.3 + BY_SHOP.mean(), "arm:0": 0.45, "column:rule": 0.525}


def without(log, column):
    return {name: values for name, values in log.items() if name != column}


def saved(log, path):
    write(path, {name: np.asarray(values).tolist() for name, values in log.items()})
    return path


def test_a_log_worked_by_hand(command, tmp_path):
    (tmp_path / "log.csv").write_text("arm,reward,propensity\na,1,0.5\nb,0,0.5\na,3,0.25\nb,2,0.75\n")
    result = command("bandit", "evaluate", "log.csv", "--policy", "arm:a", "--json").json
    assert result["estimates"]["ips"]["value"] == pytest.approx((2 + 12) / 4)
    assert result["estimates"]["snips"]["value"] == pytest.approx((2 + 12) / 6)
    assert result["effective_sample_size"] == pytest.approx(36 / 20)
    assert "Doubly robust" in command("bandit", "evaluate", "log.csv", "--policy", "uniform").out


@pytest.mark.parametrize(("policy", "is_logged"), [("column:rule", True), ("arm:0", False)])
def test_intervals_cover_the_truth_95_times_in_100(policy, is_logged):
    covered = []
    for seed in range(1_000):
        log = confounded(seed, 1_000)
        result = bm.evaluate_log(log if is_logged else without(log, "propensity"), policy, context=CONTEXT)
        covered.append([e.interval[0] <= TRUTH[policy] <= e.interval[1] for e in result.estimates.values()])
    assert np.mean(covered, 0) == pytest.approx([0.95] * 3, abs=0.02)


def test_doubly_robust_is_tighter_and_survives_a_useless_reward_model():
    log = confounded(0, 40_000)
    assert log["reward"][log["arm"] == 0].mean() > 0.48
    rich, blind = (bm.evaluate_log(log, "arm:0", context=context) for context in (CONTEXT, ()))
    assert (rich["dr"].value, blind["dr"].value) == pytest.approx((0.45, 0.45), abs=0.012)
    assert np.ptp(rich["dr"].interval) < np.ptp(blind["dr"].interval) < np.ptp(blind["ips"].interval)


def test_the_reward_model_cannot_memorise_its_own_rows():
    rng, rows = np.random.default_rng(0), 600
    noise = {f"c{place}": rng.normal(size=rows) for place in range(60)}
    log = {"arm": rng.integers(2, size=rows), "reward": rng.normal(size=rows), "propensity": np.full(rows, 0.5)}
    result = bm.evaluate_log(log | noise, "arm:0", context=list(noise))
    assert np.ptp(result["dr"].interval) > np.ptp(result["snips"].interval)


def test_no_click_seen_is_not_certainty():
    log = {"arm": ["a", "b"] * 200, "reward": [0, 1] * 200, "propensity": [0.5] * 400}
    assert bm.evaluate_log(log, "arm:a")["snips"].interval == pytest.approx((0, 3 / 200))


def test_replay_is_fair_where_plain_matching_is_not():
    log = confounded(0, 100_000)
    assert log["reward"][log["arm"] == 0].mean() > 0.49  # What matching alone would give a rule that settles on it.
    result = bm.evaluate_log(log, "epsilon-greedy:1")
    assert result.replayed == pytest.approx(100_000 * log["propensity"].min(), rel=0.05)
    assert result["replay"].interval[0] < TRUTH["uniform"] < result["replay"].interval[1]
    learned = bm.evaluate_log(log, "thompson"), bm.evaluate_log(log, "linucb", context=CONTEXT)
    for result, best in zip(learned, (0.45, 0.55), strict=True):
        assert [estimate.value for estimate in result.estimates.values()] == pytest.approx([best] * 4, abs=0.02)


def test_a_saved_bandit_is_judged_as_it_stands():
    log = confounded(0, 30_000)
    plain, linear = bm.Bandit("greedy", 3, floor=0.3), bm.Bandit("linucb", 3, floor=0)
    plain.update(1, 1)
    contexts = [{"shop": str(shop), "heat": heat} for shop, heat in zip(log["shop"], log["heat"], strict=True)]
    linear.update(log["arm"], log["reward"], contexts)
    fresh = confounded(1, 30_000)
    assert bm.evaluate_log(fresh, plain)["dr"].value == pytest.approx(0.7 * 0.4 + 0.3 * TRUTH["uniform"], abs=0.012)
    assert bm.evaluate_log(fresh, linear)["dr"].value == pytest.approx(0.55, abs=0.015)


def changed(**columns):
    log = confounded(0, 5_000)
    return log | {name: make(log) for name, make in columns.items()}


def never_in_one_shop(log):
    """The third arm's rows in shop 1 go to the second."""
    return np.where((log["shop"] == 1) & (log["arm"] == 2), 1, log["arm"])


def chequered(log):
    return (np.floor(log["heat"] * 20) % 3).astype(int)


@pytest.mark.parametrize(
    ("log", "policy", "cause"),
    [
        (changed(), "arm:7", "never shows"),
        (changed(rule=lambda log: log["rule"] + 1), "column:rule", "'3', which the log never shows"),
        (
            changed(propensity=lambda log: log["propensity"] * (log["heat"] < 0.9)),
            "uniform",
            r"row \d+.*propensity is 0",
        ),
        (changed(propensity=lambda log: log["propensity"] * 100), "uniform", "at most 1"),
        (changed(propensity=lambda log: log["propensity"] / 2), "uniform", "propensities are wrong"),
        (
            changed(arm=lambda log: log["shop"], propensity=lambda log: np.ones(5_000)),
            "arm:0",
            "could not have picked '0'",
        ),
        (changed(arm=never_in_one_shop), "arm:2", "where shop is '1'"),
        (changed(rule=lambda log: log["arm"]), "column:rule", "depends on the arm that was shown"),
        (without(changed(arm=never_in_one_shop), "propensity"), "arm:2", "never picked '2'"),
        (without(changed(arm=lambda log: (log["heat"] > 0.3) * 1), "propensity"), "uniform", "deterministic"),
        (without(changed(arm=chequered), "propensity"), "arm:0", "deterministic"),
        (changed(reward=lambda log: log["reward"] * 2), "thompson", "from 0 to 1, not 2"),
        (changed(), "unifrom", "Did you mean uniform"),
        (changed(), "column:reward", "the reward itself"),
        (changed(), "column:plan", "no column 'plan'"),
    ],
)
def test_what_the_log_cannot_support_is_refused(log, policy, cause):
    with pytest.raises(bm.BellmarkError, match=cause):
        bm.evaluate_log(log, policy, context=CONTEXT)


def test_a_deterministic_logger_can_still_judge_itself():
    log = changed(arm=lambda log: log["shop"], rule=lambda log: log["shop"], propensity=lambda log: np.ones(5_000))
    assert bm.evaluate_log(log, "column:rule")["ips"].value == pytest.approx(log["reward"].mean())


def test_propensities_are_never_taken_for_uniform(command, tmp_path):
    path = saved(without(confounded(0), "propensity"), tmp_path / "log.csv")
    assert "--context" in command("bandit", "evaluate", path, "--policy", "uniform").complaint
    assert (
        "estimated from heat, shop"
        in command("bandit", "evaluate", path, "--policy", "uniform", "--context", *CONTEXT).out
    )


def test_a_log_as_people_save_it_gives_the_clean_result(tmp_path):
    log = confounded(0, 600)
    log |= {"propensity": log["propensity"].round(4), "heat": log["heat"].round(2) * 10}
    log["heat"][::50] = np.nan
    rows = [
        [f"é{arm}", bool(reward), chance, heat, ["north", "NA"][shop]]
        for arm, reward, chance, heat, shop, _ in zip(*log.values(), strict=True)
    ]
    header = ["Action", "Clicked", "Propensity score", "Heat (°C)", "Shop"]
    typed = "\r\n".join(
        f" {arm};{'Yes' if won else 'no'};{100 * chance:.2f} %;{heat:.1f};{shop}"
        for arm, won, chance, heat, shop in rows
    )
    lines = [typed.replace(".", ",").replace("nan", "n/a")]
    (tmp_path / "log.csv").write_bytes("\r\n".join(["March", "", ";".join(header), *lines, ";;;;"]).encode("utf-16"))
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([header, *rows]):
            sheet.write_row(number, 0, [None if cell != cell else cell for cell in row])
    clean = bm.evaluate_log(log, "arm:0", context=CONTEXT)
    for name in ("log.csv", "log.xlsx"):
        result = bm.evaluate_log(name, "arm:é0", context=CONTEXT)
        for kind, estimate in clean.estimates.items():
            assert (result[kind].value, *result[kind].interval) == pytest.approx((estimate.value, *estimate.interval))


def test_a_slip_among_numbers_is_named_unless_they_are_categories(command, tmp_path):
    (tmp_path / "log.csv").write_text("arm,reward,propensity,size\n" + "a,1,0.5,12\nb,0,0.5,14\n" * 9 + "a,1,0.5,1O\n")
    words = ("bandit", "evaluate", "log.csv", "--policy", "uniform")
    assert "line 20: the size '1O' is not a number" in command(*words, "--context", "size").complaint
    assert command(*words, "--category", "size", "--json").json["rows"] == 19


def test_a_fixed_policy_needs_neither_torch_nor_numba(tmp_path):
    saved(confounded(0), tmp_path / "log.csv")
    script = (
        "import sys, bellmark as bm; bm.evaluate_log('log.csv', 'uniform'); print({'torch', 'numba'} & {*sys.modules})"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "set()\n"
    )


def test_a_group_that_chance_left_without_a_rare_pick_is_no_reason_to_refuse():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        chances = np.where(rng.random(2_000) < 0.6, 0.02, 0.9)
        is_first = rng.random(2_000) < chances
        log = {"arm": np.where(is_first, "a", "b"), "propensity": np.where(is_first, chances, 1 - chances)}
        log |= {"reward": np.ones(2_000), "land": rng.choice(list("pqrstuvw"), 2_000)}
        assert bm.evaluate_log(log, "arm:a", context=["land"])["snips"].value == pytest.approx(1)


@pytest.mark.parametrize("count", [2, 30, 5_999, 6_000, 10**7])
def test_an_interval_is_students_for_any_count(count):
    assert half_interval(count**0.5, count) == pytest.approx(scipy.stats.t.ppf(0.975, count - 1), abs=1e-7)


def leaning(seed, rows, by):
    """Where `by` gives true, arm 1 is shown more often and every arm pays more."""
    rng = np.random.default_rng(seed)
    first, second = rng.integers(300, size=(2, rows))
    is_high, contexts = by(first, second)
    arm, reward = (rng.random(rows) < np.where(is_high, *chances) for chances in ((0.6, 0.4), (0.8, 0.2)))
    return {"arm": arm * 1, "reward": reward * 1} | contexts, list(contexts)


@pytest.mark.parametrize(
    ("by", "cause"),
    [
        (lambda a, _: (a % 2, {"city": a.astype(str)}), "cannot be estimated from city"),
        (lambda a, _: (a % 2, {"store": a % 24}), "vary with store"),
        (lambda a, b: ((a + b) % 2, {"a": (a % 10).astype(str), "b": (b % 10).astype(str)}), "a and b together"),
    ],
)
def test_propensities_that_the_model_cannot_follow_are_refused(by, cause):
    log, context = leaning(0, 5_000, by)
    with pytest.raises(bm.BellmarkError, match=cause):
        bm.evaluate_log(log, "arm:1", context=context)


def test_a_word_for_a_gap_leaves_a_column_in_memory_numbers():
    log = without(confounded(0), "propensity")
    gaps = [bm.evaluate_log(log | {"heat": [gap, *log["heat"][1:]]}, "arm:0", context=CONTEXT) for gap in ("NA", None)]
    assert gaps[0].estimates == gaps[1].estimates


@pytest.mark.parametrize("column", ["arm", "reward"])
def test_a_sorted_log_serves_a_fixed_policy_but_no_replay(column):
    log = confounded(0, 5_000)
    in_order = {name: values[np.argsort(log[column], kind="stable")] for name, values in log.items()}
    assert bm.evaluate_log(in_order, "arm:2")["ips"].value == pytest.approx(bm.evaluate_log(log, "arm:2")["ips"].value)
    with pytest.raises(bm.BellmarkError, match=f"sorted by {column}"):
        bm.evaluate_log(in_order, "thompson")


@pytest.mark.parametrize("side", ["first", "last"])
def test_an_arm_that_was_not_always_on_offer_is_refused(side):
    chances, reasons = np.where((np.arange(2_000) >= 1_000) == (side == "first"), 0.0125, 0), []
    for seed in range(20):
        is_gold = np.random.default_rng(seed).random(2_000) < chances
        log = {"arm": np.where(is_gold, "gold", "red"), "propensity": np.where(is_gold, chances, 0.99)}
        try:
            bm.evaluate_log(log | {"reward": np.ones(2_000)}, "arm:gold")
        except bm.BellmarkError as error:
            reasons.append(str(error))
    assert sum(f"never shows 'gold' in its {side}" in reason for reason in reasons) >= 17


def test_a_bandit_is_not_judged_on_the_rows_that_it_learned_from():
    log, bandit = confounded(0), bm.Bandit("linucb", 3)
    bandit.update(log["arm"][:1_500], log["reward"][:1_500], [{"heat": heat} for heat in log["heat"][:1_500]])
    with pytest.raises(bm.BellmarkError, match="learned from the log's first 1,500 rows"):
        bm.evaluate_log(log, bandit)


def test_intervals_cover_the_truth_when_clicks_are_rare():
    covered = []
    for seed in range(1_000):
        rng = np.random.default_rng(seed)
        place, draw, luck = rng.random((3, 10_000))
        arm = draw < (chance := 0.03 + 0.9 * place)
        log = {
            "arm": arm * 1,
            "reward": (luck < 0.02 * (1 - place)) * 1,
            "propensity": np.where(arm, chance, 1 - chance),
        }
        covered.append(
            [e.interval[0] <= 0.01 <= e.interval[1] for e in bm.evaluate_log(log, "arm:1").estimates.values()]
        )
    assert np.mean(covered, 0) == pytest.approx([0.95] * 3, abs=0.02)
    assert bm.evaluate_log(log | {"reward": np.zeros(10_000)}, "uniform")["dr"].interval[1] > 0


@pytest.mark.parametrize(
    ("label", "summary", "is_logged"),
    [("Total", np.sum, False), ("Yhteensä", np.sum, False), ("Average:", np.mean, True), ("1 Total", np.max, False)],
)
def test_a_summary_row_is_not_an_arm(label, summary, is_logged, tmp_path):
    log = confounded(0, 200)
    log = {name: [*column.tolist(), summary(column).item()] for name, column in log.items()}
    log["arm"] = [*map(str, log["arm"][:-1]), label]
    log = log if is_logged else without(log, "propensity")
    for source, place in ((log, "row 200"), (saved(log, tmp_path / "log.csv"), "line 202")):
        with pytest.raises(bm.BellmarkError, match=f"{place}.*'{label}' looks like a summary"):
            bm.evaluate_log(source, "arm:0", context="shop")


def test_an_arm_may_be_called_total():
    log = {"arm": ["Total", "Shell"] * 10 + ["Esso"], "reward": [1] + [0] * 19 + [1], "propensity": [0.5] * 21}
    assert bm.evaluate_log(log, "arm:Total")["snips"].value == pytest.approx(0.1)


def test_a_column_may_be_named_by_a_number():
    log = {0 if name == "shop" else name: column for name, column in confounded(0, 200).items()}
    assert bm.evaluate_log(log, "uniform", context=0) == bm.evaluate_log(log, "uniform", context=["0"])
