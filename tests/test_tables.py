"""Transition tables as people save them, and `bellmark solve`."""

import csv
import json
from pathlib import Path

import duckdb
import pytest
import xlsxwriter
from matplotlib.figure import Figure
from PIL import Image
from python_calamine import CalamineWorkbook

import bellmark as bm
from bellmark.core.parcel import Parcel
from bellmark.reports.diagrams import diagram
from bellmark.tables import formats

HEADER = ["state", "action", "next_state", "probability", "reward"]
ROWS = [
    ["007", "run", "007", 0.75, 1250.5],
    ["007", "run", "NA", 0.25, 1250.5],
    ["NA", "run", "Café fermé", 1, -2.5],
    ["NA", "mend", "007", 1, -300],
]
CLEAN = "".join(",".join(map(str, row)) + "\n" for row in [HEADER, *ROWS])
# v(007) = 1250.5 + (0.75 v(007) + 0.25 v(NA)) / 2 and v(NA) = -300 + v(007) / 2.
VALUES = {"007": 1213 / 0.5625, "NA": -300 + 1213 / 1.125, "Café fermé": 0}
CONTINENTAL = CLEAN.replace(",", ";").replace(".", ",")
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def saved(content, name="table.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def values(path, **settings):
    mdp = bm.MDP.read(path, **settings)
    return dict(zip(mdp.states, bm.solve(mdp, 0.5).values, strict=True))


def workbook(**sheets):
    with xlsxwriter.Workbook("book.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows, 2):
                sheet.write_row(number, 1, row)
    return "book.xlsx"


TEXTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CONTINENTAL,
    "thousands": CONTINENTAL.replace("1250", "1.250").replace("-300", "−300,00 €"),
    "quoted thousands": CLEAN.replace("1250.5", '"$1,250.50"').replace("-300", "(300)"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).replace("-2.5\n", "-2.5\r").rstrip(),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": CONTINENTAL.encode("cp1252"),
    "header styles": CLEAN.replace(",".join(HEADER), " STATE ,Action, Next State,Prob.,Reward ($)"),
    "synonyms": CLEAN.replace(",".join(HEADER), "from,a,to,p,r"),
    "ids": CLEAN.replace(",".join(HEADER), "idstatefrom,idaction,idstateto,probability,reward"),
    "a column like one of ours": CLEAN.replace("reward", "reward,source"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "title": 'State, and "action; of the press\n\n' + CLEAN,
    "separator line": "sep=;\n" + CONTINENTAL,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "fractions and percentages": CLEAN.replace("0.75", "3 / 4").replace("0.25", "25%"),
    "spaces": CLEAN.replace(",", " ,\u00a0 "),
    "quotes after spaces": "".join(",   ".join(f'"{cell}"' for cell in row) + "\n" for row in [HEADER, *ROWS]),
    "other columns": "".join(f'{n},{line},"a, b\nc",\n' for n, line in enumerate(CLEAN.splitlines())).replace(
        '"a, b\nc"', "note", 1
    ),
    "a transition in two rows": CLEAN.replace("mend,007,1,-300", "mend,007,.5,-200\nNA,mend,007,.5,-400"),
}
JSONS = {
    "records": json.dumps(RECORDS),
    "lines": "\n".join(map(json.dumps, RECORDS)),
    "wrapped": json.dumps({"name": "press", "transitions": RECORDS}, indent=2),
    "columns": json.dumps({key: [record[key] for record in RECORDS] for key in HEADER}),
    "indexed columns": json.dumps({key: dict(enumerate(record[key] for record in RECORDS)) for key in HEADER}),
}


@pytest.mark.filterwarnings("ignore::bellmark.Notice")
@pytest.mark.parametrize("form", [*TEXTS, *JSONS])
def test_a_text_file_gives_the_clean_answer(form):
    path = saved(TEXTS[form], "table [1].txt") if form in TEXTS else saved(JSONS[form], "table.json")
    assert values(path) == pytest.approx(VALUES)


def test_workbooks():
    assert values(workbook(notes=[["state of play"]], model=[["The press"], [], HEADER, *ROWS])) == pytest.approx(
        VALUES
    )
    numbered = workbook(old=[HEADER, *ROWS], new=[HEADER, [1, "go", "2", 1, 1.234], [2, "go", 3, 1, 2]])
    assert values(numbered, sheet="new") == pytest.approx({"1": 2.234, "2": 2, "3": 0})
    with pytest.raises(bm.BellmarkError, match="sheets old, new"):
        values(numbered)
    with pytest.raises(bm.BellmarkError, match="row 5, state '007', action 'run': the reward 'lots'"):
        values(workbook(model=[HEADER, ROWS[0], [*ROWS[1][:4], "lots"]]))


def test_cells_merged_downward_count_in_each_row():
    with xlsxwriter.Workbook("book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range(0, 0, 0, 4, "The press")
        for column, heading in enumerate(HEADER):
            sheet.merge_range(1, column, 2, column, heading)
        sheet.merge_range(3, 0, 4, 0, "007")
        sheet.merge_range(3, 1, 5, 1, "run")
        sheet.merge_range(5, 0, 7, 0, "NA")
        sheet.write(6, 1, "mend")
        for number, row in enumerate(ROWS, 3):
            sheet.write_row(number, 2, row[2:])
    assert values("book.xlsx") == pytest.approx(VALUES)


@pytest.mark.parametrize("scale", [1, 100])
def test_a_heading_may_say_that_chances_are_percentages(scale):
    rows = [[*row[:3], row[3] * scale, row[4]] for row in ROWS]
    assert values(workbook(model=[[*HEADER[:3], "Chance (%)", "reward"], *rows])) == pytest.approx(VALUES)


def test_one_chance_above_1_does_not_make_percentages_of_the_rest():
    text = "state,action,next_state,Chance (%),reward\na,go,a,85%,1\na,go,b,15%,1\nb,go,b,{},1\n"
    assert bm.solve(bm.MDP.read(saved(text.format(1 + 2e-16))), 0.5).values == pytest.approx([2, 2])
    with pytest.raises(bm.BellmarkError, match=r"line 4, .* 1\.1 is not between"):
        bm.MDP.read(saved(text.format("110%")))


def test_all_missing_columns_are_named_at_once(command):
    own = saved(CLEAN.replace(",".join(HEADER), "Condition,Work,Then,Likelihood,Monthly cost"))
    complaint = command("solve", own, "--gamma", 0.5).complaint
    assert "no state or next_state or probability column" in complaint
    assert "mapped too: action, reward, cost" in complaint


@pytest.mark.parametrize(("column", "warns"), [("reward", True), ("cost", False)])
def test_costs_that_are_taken_for_rewards_get_a_notice(column, warns, command):
    own = saved(CLEAN.replace("reward", "Monthly cost"))
    result = command("solve", own, "--gamma", 0.5, "--column", f"{column}=Monthly cost", "--json").json
    assert ("--column cost=" in str(result["notices"])) == warns


def test_a_diagram_writes_costs_in_full():
    mdp = bm.MDP.read(saved("state,action,next_state,probability,cost\nup,run,up,1,12500\nup,mend,up,1,20000\n"))
    axes = Figure().add_subplot()
    diagram(axes, mdp, bm.solve(mdp, 0.5))
    assert {"up\n25,000", "run 12,500"} <= {text.get_text() for text in axes.texts}


def test_parquet():
    duckdb.read_csv(saved(CLEAN), dtype={"state": "VARCHAR", "probability": "FLOAT"}).write_parquet("a.parquet")
    Path("a.parquet").rename("[a].parquet")
    assert values("[a].parquet") == pytest.approx(VALUES)
    duckdb.sql("""select 1 as "from", 1.0::double as "to", 1 as p, 3 as "cost", 1 as "'; x" """).write_parquet(
        "b.parquet"
    )
    assert values("b.parquet") == pytest.approx({"1": 6})


def test_parquet_in_parts(command):
    Path("a.parquet").mkdir()
    Path("a.parquet/_SUCCESS").touch()
    rows = duckdb.read_csv(saved(CLEAN), dtype={"state": "VARCHAR"})
    rows.limit(1).write_parquet("a.parquet/part-0.parquet")
    rows.limit(99, 1).write_parquet("a.parquet/part-1.parquet")
    assert values("a.parquet") == pytest.approx(VALUES)
    assert command("solve", "a.parquet", "--gamma", 0.5).status == 0
    parcel = Parcel(Path.cwd())
    assert (parcel.add_named("a.parquet"), len(parcel.files)) == ("a.parquet", 3)


def test_a_policy_in_parts_is_learned_as_the_same_file_is():
    Path("parts.parquet").mkdir()
    for name in ("whole.parquet", "parts.parquet/0.parquet"):
        duckdb.sql("select range as state, 1 as action from range(16)").write_parquet(name)
    whole, parts = (
        bm.train("td", "FrozenLake-v1", policy=f"{name}.parquet", steps=20_000) for name in ("whole", "parts")
    )
    assert whole.weights.any()
    assert (whole.weights == parts.weights).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "Title\n\n" + CLEAN.replace("0.25", "0.15"),
            "lines 4, 5, state '007', action 'run': the probabilities sum to 0.9,",
        ),
        (
            CLEAN.replace("\nNA,run,Café fermé,1", "\n\n,,\nNA,run,x,one"),
            "line 6, state 'NA', action 'run': the probability 'one'",
        ),
        (
            CLEAN.replace("Café fermé", '"two\nlines"').replace("-300", ""),
            "line 6, state 'NA', action 'mend': the reward is blank",
        ),
        (CLEAN.replace("0.75", "75"), "line 2, .* not between 0 and 1. Write a percentage"),
        (CLEAN.replace("0.25", "-0.25"), "line 3, .* not between 0 and 1"),
        (CLEAN.replace("0.25", "1/0"), "'1/0' is not a number"),
        (CLEAN.replace("-300", "nan"), "line 5, .* 'nan' is not a number"),
        (CLEAN.replace("-2.5", "-2,5"), "line 4, .* more cells than the header"),
        (CLEAN.replace("run,NA", "run,na"), "line 3, .* 'na' has no rows of its own.* nearly the state 'NA'"),
        (CLEAN.replace("run,NA", "run,N A"), "'N A' has no rows"),
        (CLEAN.replace("run,NA", "run,"), "line 3, .* next_state is blank"),
        (CLEAN.replace("run,NA", 'run,"NA'), "line 3, .*: a quote is not closed"),
        ('from,to,p,r,note\na,b,1,1,"worn\nb,c,1,1,\n', "line 2, .*: a quote is not closed"),
        (CLEAN.replace("next_state", "goes"), "no next_state column.* 'goes'.* --column next_state="),
        (CLEAN.replace("action", "move"), "no action column"),
        (CLEAN.replace("reward", "gain"), "no reward or cost column.* --column cost="),
        (CLEAN.replace("reward", "reward,Reward"), "columns 5 and 6 could both be the reward"),
        ("s,to,p,r,source\na,b,1,1,manual\n", "columns 1 and 5 could both be the state"),
        (CLEAN.replace("run,NA", "run,NA\0"), "has no rows of its own"),
        (CLEAN.replace("reward", "revenue,cost"), "both a reward and a cost"),
        ("from;to;p;r\na;b;1;1.250\n", "line 2, .* could be 1.25 or 1250"),
        ('from,to,p,r\na,b,1,"1,250"\n', "could be 1250 or 1.25"),
        (",".join(HEADER), "no rows"),
        ("", "is empty"),
        (bytes(range(256)) * 9, "table.csv"),
    ],
)
def test_a_fault_is_named_with_its_place(command, content, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.MDP.read(saved(content))
    assert "table.csv" in command("solve", "table.csv", "--gamma", 0.5).complaint


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.json"])
def test_a_file_that_is_not_what_it_is_named(command, name):
    assert name in command("solve", saved(CLEAN, name), "--gamma", 0.5).complaint
    assert "No such file" in command("solve", f"absent-{name}", "--gamma", 0.5).complaint


def test_flags_settle_what_the_table_does_not(command):
    saved("wo;was;wohin;p;Preis\nШип;go;end;1;1.250\n".encode("koi8-r"))
    flags = "--column state=wo --column action=was --column next_state=wohin --column cost=preis --encoding koi8-r"
    result = command("solve", "table.csv", "--gamma", 1, *flags.split(), "--decimal", ",", "--json").json
    assert (result["values"], result["minimize"]) == ({"Шип": 1250, "end": 0}, True)


def test_costs_are_minimised_once(command):
    for content, flags in [
        (CLEAN, ["--minimize"]),
        *((CLEAN.replace("reward", "cost"), f) for f in ([], ["--minimize"])),
    ]:
        result = command("solve", saved(content), "--gamma", 0.5, "--json", *flags).json
        assert (result["values"]["NA"], result["policy"]["NA"]) == (pytest.approx(-2.5), "run")


@pytest.mark.parametrize("heading", ["ends", "done"])
def test_a_column_can_end_the_episode(heading):
    assert values(saved(f"s,a,s',p,r,{heading}\nx,go,x,0.5,1,0.0\nx,go,x,0.5,1,TRUE\n")) == pytest.approx({"x": 4 / 3})


def test_a_table_without_actions_is_a_chain():
    chain = bm.MarkovChain.read(saved("from,to,p\nsun,sun,90%\nsun,rain,10%\nrain,sun,1/2\nrain,rain,1/2\n"))
    assert chain.stationary() == pytest.approx([5 / 6, 1 / 6])


def test_rounded_probabilities_are_rescaled_with_a_notice(command):
    saved("from,to,p,r\n" + "".join(f"a,{name},0.333333,3\n" for name in "abc"))
    with pytest.warns(bm.Notice, match="lines 2, 3, 4, state 'a': the probabilities sum to 0.999999"):
        assert values("table.csv")["a"] == pytest.approx(3.6, abs=1e-12)
    printed = command("solve", "table.csv", "--gamma", 0.5).out
    assert "rescaled" in printed
    assert "Terminal states: 'b', 'c'" in printed


def test_a_table_beyond_the_limits_is_refused(command, monkeypatch):
    with Path("huge.csv").open("wb") as file:
        file.truncate(formats.MOST_BYTES + 1)
    assert "limit" in command("solve", "huge.csv", "--gamma", 0.5).complaint
    Path("parts.parquet").mkdir()
    Path("huge.csv").rename("parts.parquet/part-0.parquet")
    assert "4.0 GB" in command("solve", "parts.parquet", "--gamma", 0.5).complaint
    monkeypatch.setattr(formats, "MOST_ROWS", 100)
    assert "over 100 rows" in command("solve", saved(CLEAN + "a,b,c,0,0\n" * 300), "--gamma", 0.5).complaint


def test_names_stay_text_in_every_output(command):
    names = ["=1+1", "@SUM(A1)", "-5", "$\\frac{$", "\x1b[2Jé"]
    saved(",".join(HEADER) + "\n" + "".join(f"{name},+go,end,1,1\n{name},stay,end,1,0\n" for name in names))
    for out in ("out.csv", "out.xlsx", "out.json"):
        printed = command("solve", "table.csv", "--gamma", 1, "--out", out, "--plot", "out.png")
        assert (printed.status, "\x1b" in printed.out) == (0, False)
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["state"], row["action"]) for row in rows[:3]] == [
        ("'=1+1", "'+go"),
        ("'@SUM(A1)", "'+go"),
        ("-5", "'+go"),
    ]
    assert CalamineWorkbook.from_path("out.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()[1][:3] == [
        "=1+1",
        1,
        "+go",
    ]
    assert list(json.loads(Path("out.json").read_text())["values"]) == [*names, "end"]
    again = command("solve", "table.csv", "--gamma", 1, "--policy", "out.csv", "--json").json
    assert again["values"] == dict.fromkeys(names, 1) | {"end": 0}


def test_the_input_is_never_overwritten(command):
    assert "overwrite" in command("solve", saved(CLEAN), "--gamma", 0.5, "--out", "./table.csv").complaint
    assert Path("table.csv").read_bytes() == CLEAN.encode()


def test_a_policy_from_a_table(command):
    rows = "State;Action;Prob\nFB;quit;1\nC1;study;1\nC2;study;1\nC3;study;0,5\nC3;pub;50%\n"
    words = ("solve", "bellmark/StudentMDP-v0", "--gamma", 1, "--json", "--policy")
    assert command(*words, saved(rows)).json["values"]["C3"] == pytest.approx(9.4)
    assert (
        "line 3, state 'C1': Unknown action 'studi'"
        in command(*words, saved(rows.replace("1;study", "1;studi"))).complaint
    )


def test_the_command_under_each_criterion(command):
    lake = command("solve", "FrozenLake-v1", "--gamma", 1).out
    assert all(words in lake for words in ("total reward at gamma 1", "0.823529", "--horizon 100", "↑"))
    limited = command("solve", "FrozenLake-v1", "--horizon", 100, "--json", "--out", "plan.csv").json
    assert (limited["values"]["0"], len(limited["schedule"])) == (pytest.approx(0.744190, abs=1e-6), 100)
    assert "step to step" in command("solve", "FrozenLake-v1", "--gamma", 1, "--policy", "plan.csv").complaint
    assert command("solve", saved(CLEAN), "--average", "--json").json["values"]["NA"] == pytest.approx(940.4)
    assert "--gamma" in command("solve", "table.csv").complaint


@pytest.mark.parametrize("name", ["Grid4x4", "StudentMRP", "StudentMDP", "Gambler"])
def test_pictures_of_sweeps(command, name):
    words = ("solve", f"bellmark/{name}-v0", "--gamma", 1, "--policy", "uniform", "--plot")
    assert command(*words, "one.png").status == command(*words, "many.png", "--sweeps", "1,2,3,10").status == 0
    one, many = Image.open("one.png"), Image.open("many.png")
    assert many.height > 1.5 * one.height
    assert len(one.getcolors(1 << 24)) > 50


@pytest.mark.filterwarnings("ignore::bellmark.Notice")
@pytest.mark.parametrize(
    ("name", "encoding"),
    [*((name, "utf-8") for name in ("é", "Ü", "s₁", "良好", "→←", "≥10°C")), ("arrêter", "cp1252")],
)
def test_short_names_are_not_taken_for_another_encoding(name, encoding):
    content = ",".join(HEADER) + f"\n{name},{name},{name},1,£1\n".replace("£", "£" * (encoding == "cp1252"))
    assert values(saved(content.encode(encoding))) == pytest.approx({name: 2})


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_cell_that_is_a_number_is_never_reread(decimal):
    rows = [HEADER, ["a", "go", "b", "0,5", 2.375, "a note"], ["a", "go", "c", 0.5, "2,5"]]
    for path in (workbook(model=rows), saved(json.dumps(rows), "table.json")):
        assert values(path, decimal=decimal)["a"] == pytest.approx(2.4375)


def test_states_that_are_spelt_nearly_alike_get_a_notice():
    with pytest.warns(bm.Notice, match="'NA' and 'Na'"):
        bm.MDP.read(saved(CLEAN.replace("NA,mend", "Na,mend"), "~table.csv"))
