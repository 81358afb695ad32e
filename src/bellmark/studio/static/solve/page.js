// A transition table in; values and a policy out, or the fault beside its line.

import { download, post } from "../api.js";
import { attempt, button, card, checkbox, empty, facts, field, fill, h, heading, hint, number, numberInput, patiently, problemBox, row, select, sentence, table, tick, waitingNote } from "../dom.js";

export function build() {
  const picker = h("input", { type: "file", class: "unseen", onchange: () => take(picker.files[0]) });
  const chosen = h("b", {}, "Drop a table here, or choose one");
  const criterion = select([["gamma", "With a discount"], ["horizon", "Over some steps"], ["average", "As a long-run average"]]);
  const [gamma, horizon] = [numberInput({ value: 0.9, min: 0, max: 1 }), numberInput({ value: 10, min: 1, step: 1 })];
  const [minimize, sheet, encoding] = [checkbox(), h("input", { placeholder: "auto" }), h("input", { placeholder: "auto" })];
  const decimal = select([["", "auto"], [".", "point"], [",", "comma"]]);
  const mapping = h("textarea", { rows: 3, spellcheck: "false", placeholder: "next_state=Becomes" });
  const reading = h(
    "details",
    {},
    h("summary", {}, "Reading the file"),
    row(field("Sheet", sheet), field("Encoding", encoding), field("Decimal mark", decimal)),
    field("Columns", mapping, "OURS=YOURS, one on each line, as --column takes them."),
  );
  const fields = { gamma: field("Gamma", gamma), horizon: field("Steps", horizon) };
  const [result, problem, note] = [h("div", { class: "stack" }), problemBox(), waitingNote()];
  let file, turn;

  const query = () => ({
    name: file.name,
    [criterion.value]: { gamma: gamma.value, horizon: horizon.value, average: true }[criterion.value],
    minimize: minimize.checked,
    columns: mapping.value,
    sheet: sheet.value,
    encoding: encoding.value,
    decimal: decimal.value,
  });

  async function take(given) {
    if (!given) return;
    // A copy, since the browser refuses to send a file that has been edited since it was chosen.
    file = given.size > 1e8 ? given : await attempt(problem, async () => new File([await given.arrayBuffer()], given.name));
    [chosen.textContent, picker.value] = [given.name, ""];
    solve();
  }

  async function solve() {
    for (const [name, node] of Object.entries(fields)) node.hidden = name !== criterion.value;
    if (!file) return;
    const own = (turn = Symbol());
    const answer = await patiently(note, "Solving.", () => post("solve", file, query())).catch((error) => error);
    if (own !== turn) return;
    reading.open ||= /--(column|sheet|encoding|decimal)/.test(answer.message);
    fill(result, answer instanceof Error ? fault(answer) : solution(answer));
  }

  function solution({ heading: title, columns, states, terminal, error_bound: bound, method, notices }) {
    const names = Object.keys(columns);
    const rows = columns.state.map((_, place) => names.map((name) => columns[name][place]));
    const saving = ["csv", "xlsx"].map((kind) => button(`Save as .${kind}`, () => attempt(problem, () => download("solve", file, { ...query(), download: kind }))));
    return card(
      row(h("h2", { class: "grow" }, title), saving),
      facts([["States", number(states)], ["Terminal", terminal || "none"], ["Error bound", bound == null ? "unknown" : `under 1e${Math.floor(Math.log10(bound || 1e-17)) + 1}`], ["Method", method]]),
      notices.map((words) => h("p", { class: "notice" }, words)),
      table(names.map(sentence), rows),
      states > rows.length && hint(`These are the first ${number(rows.length)} states. A saved table has them all.`),
    );
  }

  const example = button("Try an example", async () => take(new File([await (await fetch("solve/machine.csv")).blob()], "machine.csv")));
  const zone = h(
    "label",
    { class: "drop" },
    picker,
    chosen,
    h("small", {}, "CSV, xlsx, Parquet or JSON, of up to 50 MB. It stays on this computer."),
  );
  const node = h(
    "div",
    {
      class: "stack",
      ondragover: (event) => (event.preventDefault(), zone.classList.add("over")),
      ondragleave: () => zone.classList.remove("over"),
      ondrop: (event) => (event.preventDefault(), zone.classList.remove("over"), take(event.dataTransfer.files[0])),
    },
    heading("Solve", "The best action in each state of your own model, with a bound on the error."),
    card(
      zone,
      h(
        "div",
        { class: "stack", onchange: solve },
        row(field("Add up rewards", criterion), fields.gamma, fields.horizon, tick("They are costs", minimize)),
        reading,
      ),
    ),
    problem,
    note,
    result,
  );
  const columns = h("code", {}, "state, action, next_state, probability, reward");
  fill(result, empty("No table yet", "It has one row for each thing that can happen, under the columns ", columns, "."));
  result.firstChild.append(example);
  solve();
  return { node };
}

function fault({ message, details: { header = [], rows = [] } = {} }) {
  const width = Math.max(header.length, ...rows.map(([, cells]) => cells.length));
  const padded = (cells) => Array.from({ length: width }, (_, place) => cells[place] ?? "");
  const lines = rows.length > 0 && table(["Line", ...padded(header)], rows.map(([line, cells]) => [String(line), ...padded(cells)]));
  if (lines) lines.classList.add("blamed");
  return card(h("h2", {}, "This cannot be solved yet"), h("p", { class: "problem", role: "alert" }, message), lines);
}
