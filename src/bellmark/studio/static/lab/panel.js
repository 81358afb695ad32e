// One algorithm in the lab: its settings, its picture, and its record of errors.

import { get, post } from "../api.js";
import { lineChart } from "../chart.js";
import { attempt, card, facts, field, fill, h, hint, number, options, patiently, problemBox, row, waitingNote } from "../dom.js";
import { settingsForm } from "../fields.js";
import { blackjack } from "./blackjack.js";
import { graph } from "./graph.js";
import { grid } from "./grid.js";

const OFFERED = ["epsilon", "step_size", "trace_decay", "n_step", "planning", "bonus", "initial_value", "exploring_starts"];
// The textbook's, which show progress within a few episodes.
const FOR_CONTROL = { epsilon: "0.1", step_size: "0.5", trace_decay: "0.9" };
const PICTURES = { grid, graph, blackjack };
const MOST_POINTS = 2_000;

export function algorithmPanel(choices, chosen, colour, onchange) {
  const method = h("select", { onchange });
  const [settings, summary, picture, standing] = [h("div", { class: "row", onchange }), hint(), h("div", { class: "picture" }), h("div")];
  const [problem, note, chart] = [problemBox(), waitingNote(), lineChart()];
  const panel = { node: card(row(field("Algorithm", method), settings), summary, problem, note, picture, standing) };
  panel.node.style.setProperty("--own", `var(--series-${colour})`);
  let [family, form, formOf, key, scene, turn] = [];
  let queue = Promise.resolve();

  function offer(wanted) {
    const entries = (kind, names) => Object.keys(names).map((name) => [`${kind} ${name}`, name]);
    const learners = Object.entries(choices.learners).map(([title, names]) => [title, entries("learner", names)]);
    const groups = wanted === "bandit" ? entries("bandit", choices.rules) : [["Solvers", entries("solver", choices.solvers)], ...learners];
    if (family) chosen[family] = method.value;
    fill(method, options(groups)).value = chosen[(family = wanted)];
  }

  async function formFor(kind, name) {
    if (kind === "solver") {
      return [settingsForm([]), choices.solvers[name] ? "Evaluates the uniformly random policy." : "Finds the best policy from the model."];
    }
    if (kind === "bandit") {
      const { settings: names, summary: words } = choices.rules[name];
      return [settingsForm([{ name: names[0] }]), words];
    }
    const [title, group] = Object.entries(choices.learners).find(([, names]) => name in names);
    const { fields } = await get("form", { algorithm: name });
    const offered = OFFERED.flatMap((wanted) => fields.filter((one) => one.name === wanted));
    const given = title === "Prediction" ? {} : name === "monte-carlo" ? { epsilon: "0.1" } : FOR_CONTROL;
    const words = group[name] + (title === "Prediction" ? " It evaluates the uniformly random policy." : "");
    return [settingsForm(offered, given, { brief: true }), words];
  }

  function take(next) {
    const { x, y } = panel.curve;
    scene = next;
    if (x.at(-1) === scene.steps) return;
    if (x.length >= MOST_POINTS) for (const part of [x, y]) part.splice(0, Infinity, ...part.filter((_, place) => place % 2 === 0));
    x.push(scene.steps);
    y.push(scene.regret ?? scene.error);
  }

  panel.reset = (setting, isBandit) => {
    if (family !== (isBandit ? "bandit" : "world")) offer(isBandit ? "bandit" : "world");
    const [own, asked] = [(turn = Symbol()), method.value];
    const [kind, name] = asked.split(" ");
    Object.assign(panel, { kind, curve: { label: name, colour, x: [], y: [] } });
    key = scene = null;
    picture.classList.add("stale");
    const begin = async () => {
      if (formOf !== asked) {
        const made = await formFor(kind, name);
        if (own !== turn) return;
        [[form, summary.textContent], formOf] = [made, asked];
        fill(settings, form.nodes);
      }
      const begun = await post("lab", { ...setting, kind, method: name, settings: form.values() });
      if (own !== turn) return;
      key = begun.key;
      take(begun.scene);
    };
    return (queue = queue.then(() => own === turn && attempt(problem, () => patiently(note, "Compiling it. This happens once.", begin))));
  };

  // Says whether there is more to do.
  panel.step = (stride) => {
    const own = turn;
    const advance = async () => {
      const next = await post(`lab/${key}`, stride);
      if (own === turn) take(next);
      return !next.finished;
    };
    return (queue = queue.then(() => own === turn && key && attempt(problem, () => patiently(note, "Working.", advance))));
  };

  panel.draw = (shown) => {
    if (!scene) return fill(standing);
    picture.classList.remove("stale");
    if (scene.kind in PICTURES) fill(picture, PICTURES[scene.kind](scene, shown));
    else {
      if (picture.firstChild !== chart.node) fill(picture, chart.node);
      chart.show(...(scene.kind === "bandit" ? posteriors(scene) : byState(scene, shown)));
    }
    fill(standing, facts(standingOf(scene, panel.kind)));
  };
  return panel;
}

function standingOf(scene, kind) {
  if (kind === "bandit") return [["Pulls", number(scene.steps)], ["Regret", number(scene.regret)]];
  return [
    [kind === "solver" ? "Sweeps" : "Steps", number(scene.steps) + (scene.finished ? ", converged" : "")],
    kind === "learner" && ["Episodes", number(scene.episodes)],
    ["RMS error", scene.exact ? number(scene.error, 3) : "no exact answer"],
    ["Gamma", number(scene.gamma)],
  ];
}

function posteriors({ at, posteriors: densities, means, pulls }) {
  const lines = densities.map((y, arm) => ({ label: `${means[arm]}: ${number(pulls[arm])} pulls`, x: at, y, colour: arm + 2, filled: true }));
  return [lines, "An arm's chance of paying", "Posterior density", { min: 0, suggestedMax: 3 }];
}

function byState({ values, exact, playable }, shown) {
  const x = [...values.keys()].filter((state) => playable[state]);
  if (shown === "errors" && exact) return [[{ x, y: x.map((state) => values[state] - exact[state]) }], "State", "Error"];
  const lines = [{ label: "estimate", x, y: x.map((state) => values[state]) }];
  if (exact) lines.push({ label: "exact", x, y: x.map((state) => exact[state]), dashed: true });
  return [lines, "State", "Value"];
}
