// Several runs: their curves together, and which of their methods is better.

import { post } from "../api.js";
import { attempt, button, card, field, fill, h, hint, patiently, problemBox, row, select, table, waitingNote } from "../dom.js";
import { curvesCard } from "./curves.js";

const MOST_CURVES = 8;

export function comparison(runs) {
  const curves = curvesCard(runs.slice(0, MOST_CURVES));
  const [results, problem, note] = [h("div", { class: "stack" }), problemBox(), waitingNote()];
  const metric = select([["", "Fresh episodes"], ["return", "Training returns, from the log"]]);

  async function score() {
    fill(results);
    const { tables, notes } = await post("compare", { runs, metric: metric.value || null });
    fill(results, tables.map(({ title, rows }) => [h("h3", {}, title), table(rows[0], rows.slice(1))]), notes.map((words) => hint(words)));
  }

  if (runs.length > MOST_CURVES) curves.node.append(hint(`These are the first ${MOST_CURVES} of the ${runs.length}. The scores below take all.`));
  const start = button("Score them", () => attempt(problem, () => patiently(note, "Each agent is playing.", score)), "primary");
  const scores = card(
    row(h("h2", { class: "grow" }, "Scores"), field("Score by", metric), start),
    hint("Runs that differ only in their seed count as one method."),
    problem,
    note,
    results,
  );
  return { node: [curves.node, scores], refresh: curves.load, close: curves.close };
}
