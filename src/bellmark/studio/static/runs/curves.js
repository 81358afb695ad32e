// The learning curves of one run, or of several on the same axes.

import { get } from "../api.js";
import { lineChart } from "../chart.js";
import { attempt, card, field, fill, h, hint, options, problemBox, row, select } from "../dom.js";

export function curvesCard(names) {
  const metric = select([], null, draw);
  const against = select([["steps", "Steps"], ["episodes", "Episodes"], ["seconds", "Seconds"]], null, load);
  const [chart, note, problem] = [lineChart(), hint(), problemBox()];
  let [logs, closed] = [[], false];

  async function load() {
    const asked = against.value;
    const fresh = await attempt(problem, () => Promise.all(names.map((name) => get("curves", { name, against: asked }))));
    if (!fresh || closed || asked !== against.value) return;
    logs = fresh;
    const labels = new Map(logs.flatMap((log) => Object.entries(log.curves).map(([name, curve]) => [name, curve.label])));
    if (labels.size !== metric.length) {
      const kept = metric.dataset.picked && metric.value;
      fill(metric, options([...labels])).value = kept || logs.flatMap((log) => log.usual)[0];
    }
    draw();
  }

  function linesOf({ curves }, colour) {
    const curve = curves[metric.value];
    if (!curve) return [];
    const [alone, beside] = [names.length === 1, curves[curve.beside?.[0]]];
    const lines = [{ label: alone ? "training" : names[colour], x: curve.x, y: curve.smoothed ?? curve.y, colour }];
    if (alone && curve.smoothed) lines.push({ x: curve.x, y: curve.y, faint: true });
    if (alone && beside) lines.push({ label: curve.beside[1], x: beside.x, y: beside.y, dots: metric.value === "return", dashed: metric.value !== "return" });
    return lines;
  }

  function draw(event) {
    if (event) metric.dataset.picked = true;
    chart.node.hidden = !metric.length;
    const thinned = logs.some((log) => log.thinned) ? "The log is long, so this is an even sample of its lines." : "";
    note.textContent = metric.length ? thinned : "Nothing has been logged yet.";
    const floors = logs.map((log) => log.curves[metric.value]?.limits?.[0] ?? -Infinity);
    const range = floors.includes(-Infinity) ? {} : { min: Math.min(...floors) };
    if (metric.length) chart.show(logs.flatMap(linesOf), against.selectedOptions[0].text, metric.selectedOptions[0].text, range);
  }

  function close() {
    closed = true;
    chart.destroy();
  }

  const top = row(h("h2", { class: "grow" }, "Curves"), field("Metric", metric), field("Against", against));
  return { node: card(top, problem, chart.node, note), load, close };
}
