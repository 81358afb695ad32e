// The lab: one world, one or two algorithms, and the controls that step them together.

import { get } from "../api.js";
import { lineChart } from "../chart.js";
import { button, card, checkbox, debounced, field, fill, h, heading, hint, number, numberInput, pause, row, select, tick } from "../dom.js";
import { gridEditor } from "./editor.js";
import { algorithmPanel } from "./panel.js";

const DRAWN = "drawn";
const BANDIT = "bandit";
const STRIDES = [1, 10, 100, 1_000, 10_000];
const LONGEST_EPISODE = 100_000;

export async function build() {
  const choices = await get("lab/choices");
  const named = Object.keys(choices.worlds).map((id) => [id, id.replace(/^bellmark\/|-v0$/g, "")]);
  const own = [[DRAWN, "Draw a grid"], [BANDIT, "A bandit"]];
  const world = select([["Your own", own], ["The textbook's", named]], "bellmark/WindyGrid-v0", reset);
  const gamma = numberInput({ min: 0, max: 1, step: 0.01, placeholder: "its own", onchange: reset });
  const seed = numberInput({ min: 0, step: 1, value: 0, onchange: reset });
  const means = h("input", { value: "0.3 0.5 0.6", onchange: reset });
  const shown = select([["values", "Values"], ["errors", "Errors"], ["exact", "Exact values"]], null, draw);
  const twice = checkbox({ onchange: reset });
  const stride = select(STRIDES.map((count) => [count, number(count)]));
  const [summary, panelsNode, chart] = [hint(), h("div", { class: "panels" }), lineChart()];
  const editor = gridEditor(choices.longest_side, debounced(reset));
  const fields = {
    gamma: field("Gamma", gamma),
    means: field("Each arm's chance", means),
    shown: field("Show", shown),
  };
  const panels = [
    algorithmPanel(choices, { world: "solver value-iteration", bandit: "bandit thompson" }, 0, reset),
    algorithmPanel(choices, { world: "learner sarsa-lambda", bandit: "bandit epsilon-greedy" }, 1, reset),
  ];
  const run = button("Run", () => (running ? stop() : keepStepping()), "primary steady");
  const episode = button("Episode", () => step({ steps: LONGEST_EPISODE, episodes: 1 }));
  const active = () => panels.slice(0, twice.checked ? 2 : 1);
  let [running, kinds] = [null, ""];

  async function reset() {
    stop();
    const isBandit = world.value === BANDIT;
    fields.gamma.hidden = fields.shown.hidden = isBandit;
    fields.means.hidden = !isBandit;
    editor.node.hidden = world.value !== DRAWN;
    summary.textContent = choices.worlds[world.value] ?? (isBandit ? "Each arm pays 1 or 0. Which is best?" : "");
    const setting = isBandit
      ? { means: means.value.split(/[\s,;]+/).filter(Boolean) }
      : { world: world.value, drawing: editor.node.hidden ? null : editor.drawing(), gamma: gamma.value || null };
    if (panelsNode.children.length !== active().length) fill(panelsNode, active().map((panel) => panel.node));
    const begun = active().map((panel) => panel.reset({ ...setting, seed: seed.value || 0 }, isBandit));
    const now = active().map((panel) => panel.kind).join();
    if (now !== kinds) stride.value = now.includes("learner") ? 100 : isBandit ? 10 : 1;
    kinds = now;
    episode.hidden = !kinds.includes("learner");
    await Promise.all(begun.map((promise) => promise.then(draw)));
  }

  async function step(asked) {
    const moved = await Promise.all(
      active().map((panel) => panel.step(panel.kind === "learner" || !asked.episodes ? asked : { steps: 1 })),
    );
    draw();
    return moved.some(Boolean);
  }

  async function keepStepping() {
    const turn = (running = Symbol());
    run.textContent = "Pause";
    while (running === turn) {
      const [moved] = await Promise.all([step({ steps: stride.value }), pause(stride.value === "1" ? 250 : 80)]);
      if (!moved && running === turn) stop();
    }
  }

  function stop() {
    running = null;
    run.textContent = "Run";
  }

  function draw() {
    active().forEach((panel) => panel.draw(shown.value));
    const unit = !kinds.includes("solver") ? "Steps" : kinds.includes("learner") ? "Sweeps or steps" : "Sweeps";
    const measure = world.value === BANDIT ? "Total regret" : "RMS error against the exact values";
    chart.show(active().map((panel) => panel.curve), unit, measure, { min: 0 });
  }

  const node = h(
    "div",
    { class: "stack" },
    heading("Lab", "Step a solver or a learner, and watch its values close in on the exact answer."),
    card(
      row(field("World", world), fields.gamma, fields.means, field("Seed", seed), fields.shown, tick("Two side by side", twice)),
      summary,
      editor.node,
    ),
    h(
      "div",
      { class: "row transport" },
      run,
      button("Step", () => step({ steps: 1 })),
      episode,
      button("Reset", reset),
      tick("at a time when running", Object.assign(stride, { ariaLabel: "Steps at a time" })),
    ),
    panelsNode,
    card(chart.node),
  );
  reset();
  return { node, leave: stop };
}
