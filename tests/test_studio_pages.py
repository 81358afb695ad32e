"""Each of the studio's pages, in Chromium."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from serving import chromium, serving

import bellmark as bm

MARKUP = "<img src=x onerror=alert(1)>"
TABLE = f"state,action,next_state,probability,reward\n{MARKUP},wait,{MARKUP},1,1\n{MARKUP},leave,out,{{}},5\n"
# A learner or a game may have to be compiled first.
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name, algorithm in ((MARKUP, "q-learning"), ("other", "sarsa")):
        bm.train(algorithm, "bellmark/CliffGrid-v0", steps=100_000, epsilon=0.1, step_size=0.5, out=folder / name)
    with serving(folder) as served:
        yield served


@pytest.fixture
def page(browser, studio):
    """It fails the test on a script's error, a dialog, or a request to anywhere else."""
    faults = []
    with browser.new_context(base_url=studio.address) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on(
            "request", lambda asked: re.match(r"http://127\.0\.0\.1:|data:|blob:", asked.url) or faults.append(asked)
        )
        yield page
    assert not faults


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, label, value, nth=0):
    page.get_by_label(label, exact=True).nth(nth).select_option(value)


def fact(page, name, nth=0):
    return page.locator(f"dt:text-is('{name}') + dd").nth(nth)


def test_a_solver_converges_beside_a_learner(page):
    page.goto("/")
    expect(fact(page, "Sweeps")).to_have_text("0")
    press(page, "Step")
    expect(page.locator(".cell.start text").first).to_have_text("−1")
    page.get_by_label("Two side by side").check()
    expect(fact(page, "Steps")).to_have_text("0")
    press(page, "Run")
    expect(fact(page, "Sweeps")).to_contain_text("converged")
    press(page, "Pause")
    expect(page.locator(".cell.start text").first).to_have_text("−15")
    expect(page.locator(".trace").first).to_be_visible()
    expect(fact(page, "RMS error", 1)).to_have_text(re.compile(r"^[1-9]"))


def test_a_drawn_grid_is_solved_and_kept(page):
    page.goto("/")
    choose(page, "World", "drawn")
    page.get_by_role("radio", name="goal").check()
    page.get_by_role("button", name="Row 1, column 1:").focus()
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".cell.goal")).to_have_count(2)
    press(page, "Run")
    expect(fact(page, "Sweeps")).to_contain_text("converged")
    expect(page.locator(".cell.start text").first).to_have_text("−1")
    page.get_by_role("button", name="Row 3, column 1:").click()
    expect(page.get_by_role("alert")).to_contain_text("no start")
    page.reload()
    choose(page, "World", "drawn")
    expect(page.locator(".editor .goal")).to_have_count(3)


def test_the_student_blackjack_and_a_bandit(page):
    page.goto("/")
    choose(page, "World", "bellmark/StudentMDP-v0")
    press(page, "Run")
    expect(page.locator(".node", has_text="C3").locator("text").last).to_have_text("10")
    expect(page.locator(".edge.best")).to_have_count(4)
    choose(page, "World", "bellmark/Blackjack-v0")
    press(page, "Run")
    expect(fact(page, "Sweeps")).to_contain_text("converged")
    expect(page.locator(".patch")).to_have_count(2 * 81)
    expect(page.locator("figure").first.locator(".choice.hit")).to_have_count(5 * 5 + 2)
    choose(page, "World", "bandit")
    press(page, "Step")
    expect(fact(page, "Pulls")).to_have_text("1")
    expect(page.get_by_role("img", name="Posterior density")).to_have_attribute("data-points", "603")


def test_a_run_shows_its_curves_settings_and_agent(page):
    page.goto("/#/runs")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    expect(page.locator("canvas")).to_have_attribute("data-points", re.compile(r"\d{3}"))
    page.get_by_text("Settings", exact=True).click()
    expect(page.get_by_role("row", name="step_size 0.5", exact=True)).to_be_visible()
    press(page, "Watch an episode")
    expect(page.get_by_role("slider")).to_have_attribute("max", "13")
    page.get_by_role("slider").press("Home")
    expect(page.locator(".bars .taken")).to_have_text("up−13")
    page.get_by_label("Tick all that match").check()
    page.get_by_role("button", name="Compare").click()
    press(page, "Score them")
    expect(page.get_by_role("row", name=re.compile("^q-learning.* -13 none from one seed"))).to_be_visible()


def test_a_run_is_started_stopped_and_continued(page, browser, tmp_path):
    with serving(tmp_path / "new") as empty:
        page.goto(f"{empty.address}#/runs")
        page.get_by_role("link", name="Start one here").click()
        choose(page, "Algorithm", "sarsa")
        page.get_by_label("Environment", exact=True).fill("bellmark/WindyGrid-v0")
        page.get_by_label("Minutes").fill("2")
        page.get_by_label("Until").fill("5")
        page.get_by_text("Settings", exact=True).click()
        page.get_by_label("Step size", exact=True).fill("2")
        expect(page.get_by_role("alert")).to_contain_text("step_size")
        page.get_by_label("Step size", exact=True).fill("0.25")
        expect(page.locator("pre")).to_contain_text(
            "train sarsa bellmark/WindyGrid-v0 --minutes 2.0 --until 5.0 --step-size 0.25"
        )
        press(page, "Start")
        for _ in range(2):
            expect(page.locator(".row .badge")).to_have_text("running")
            before = page.locator("canvas").get_attribute("data-points", timeout=90_000)
            expect(page.locator("canvas")).not_to_have_attribute("data-points", str(before))
            press(page, "Stop")
            expect(page.locator(".row .badge")).to_have_text("stopped")
            expect(page.get_by_label("Until")).to_have_value("5.0")
            if _ == 0:
                press(page, "Continue")
    assert "Continuing from step" in (tmp_path / "new/sarsa-WindyGrid-v0/studio.log").read_text()


def test_a_game_by_keyboard_with_undo_and_its_record(page):
    page.goto("/#/play/tictactoe")
    choose(page, "Opponent", "mcts")
    expect(page.get_by_text("Your win estimate")).to_be_visible()
    page.get_by_role("button", name="b2").focus()
    for key in ("ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".stone")).to_have_count(2)
    expect(page.locator(".heat").first).to_be_visible()
    choose(page, "Over the board", "line")
    expect(page.locator(".ghost.first").first).to_be_visible()
    with page.expect_download() as saved:
        press(page, "Save the record")
    assert re.search(r"PB\[person]PW\[mcts].*;B\[ab];W\[..]\)", Path(saved.value.path()).read_text())
    press(page, "Undo")
    expect(page.locator(".stone:not(.ghost)")).to_have_count(0)


@pytest.mark.parametrize(
    ("game", "move", "stones"), [("connect4", "4", 2), ("othello", "d3", 6), ("gomoku:8x8x5", "d4", 2)]
)
def test_every_game_is_answered(page, game, move, stones):
    page.goto(f"/#/play/{game}")
    choose(page, "Over the board", "prior")
    page.get_by_role("button", name=move, exact=True).last.click()
    expect(page.locator(".stone")).to_have_count(stones)
    expect(page.locator(".heat").first).to_contain_text("%")


def test_a_table_is_mended_and_solved(page):
    def drop(probability):
        file = {"name": "mine.csv", "mimeType": "text/csv", "buffer": TABLE.format(probability).encode()}
        page.locator("[type=file]").set_input_files(file)

    page.goto("/#/solve")
    drop(0.9)
    expect(page.get_by_role("alert")).to_contain_text("mine.csv, line 3")
    expect(page.locator(".blamed td")).to_have_text(["3", MARKUP, "leave", "out", "0.9", "5"])
    drop(1)
    expect(page.locator("tbody tr").first.locator("td")).to_have_text([MARKUP, "10", "wait", "wait"])
    page.get_by_label("Gamma").fill("0.5")
    page.keyboard.press("Tab")
    expect(page.locator("tbody tr").first.locator("td")).to_have_text([MARKUP, "5", "leave", "leave"])
    with page.expect_download() as saved:
        press(page, "Save as .csv")
    assert "out,0" in Path(saved.value.path()).read_text()


def test_a_table_with_its_own_headings_is_solved(page):
    text = TABLE.format(1).replace("next_state", "Becomes").replace("reward", "Monthly bill")
    page.goto("/#/solve")
    page.locator("[type=file]").set_input_files({"name": "mine.csv", "mimeType": "text/csv", "buffer": text.encode()})
    expect(page.get_by_role("alert")).to_contain_text("no next_state column")
    page.get_by_label("Columns").fill("next_state=Becomes\n\ncost = Monthly bill")
    page.keyboard.press("Tab")
    expect(page.locator("tbody tr").first.locator("td")).to_have_text([MARKUP, "5", "leave", "leave"])


def test_every_page_fits_a_narrow_window_in_the_dark(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    for place, sign in {
        "lab": ".cell",
        "runs/open/other": "canvas",
        "runs/new": "pre",
        "play/othello": ".stone",
        "solve": ".drop",
    }.items():
        page.goto(f"/#/{place}")
        expect(page.locator(sign).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 20, 28)")
    press(page, "Dark theme")
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")
