// One run: how it stands, stopping and continuing it, its curves, its agent and its settings.

import { get, post } from "../api.js";
import { attempt, button, card, facts, field, fill, h, hint, number, patiently, problemBox, row, table, waitingNote } from "../dom.js";
import { deviceSelect, settingsForm } from "../fields.js";
import { curvesCard } from "./curves.js";
import { episodeCard } from "./episode.js";

const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

// The last command's budgets, or else the run's first. A spent one is doubled, and a score that was reached is dropped.
function nextBudget({ budget, horizon, newest }) {
  const { until, ...limits } = budget;
  const isSought = until !== undefined && !(newest.confirming_return >= Number(until));
  const next = Object.entries(isSought || Object.keys(limits).length ? limits : horizon).map(([unit, limit]) => {
    const used = unit === "minutes" ? newest.seconds / 60 : newest[unit];
    return [unit, used > 0.98 * limit ? 2 * Math.ceil(used) : limit];
  });
  return { ...Object.fromEntries(next), ...(isSought && { until }) };
}

export function details(name, choices) {
  const [badge, standing, controls, settings, agent] = [h("span"), h("div"), h("div"), h("div"), h("div")];
  const [problem, refusal, note, log] = [problemBox(), problemBox(), waitingNote(), h("pre", { tabindex: 0 })];
  const printed = h("details", { hidden: true }, h("summary", {}, "What it printed"), log);
  const [curves, episode] = [curvesCard([name]), episodeCard(name)];
  let [status, changed] = [];

  function controlsFor(run) {
    if (["running", "starting"].includes(run.status)) {
      const stop = button("Stop", async () => {
        Object.assign(stop, { disabled: true, textContent: "Saving…" });
        if (!(await attempt(refusal, () => post("stop", { name })))) Object.assign(stop, { disabled: false, textContent: "Stop" });
      });
      return h("div", { class: "row middle" }, stop);
    }
    if (!run.horizon || run.cannot_continue) return hint(run.cannot_continue);
    const budget = settingsForm(choices.budgets, nextBudget(run), { brief: true });
    budget.nodes.forEach((node) => (node.querySelector("input").placeholder = "no limit"));
    const device = deviceSelect();
    const resume = async () => {
      const { began } = await post("continue", { name, budget: budget.values(), device: device.value || null });
      if (!began) throw new Error("The run has met that budget already. Give a larger one.");
      await refresh();
    };
    const onsubmit = (event) => (event.preventDefault(), attempt(refusal, () => patiently(note, "Starting.", resume)));
    return h("form", { class: "row", onsubmit }, budget.nodes, field("Device", device), h("button", { class: "primary" }, "Continue"));
  }

  function describe(run) {
    const rows = run.settings.map(([key, value, isTyped]) => [isTyped ? h("b", {}, key) : key, value]);
    const words = hint("Those in bold were given. The rest come from the preset.", run.why && ` It was picked since ${run.why}.`);
    fill(settings, h("details", {}, h("summary", {}, "Settings"), words, table(["Setting", "Value"], rows)));
    const query = [run.environment, name].map(encodeURIComponent).join("/");
    fill(agent, run.algorithm === "alphazero" ? card(h("a", { href: `#/play/${query}` }, "Play against this agent")) : episode.node);
  }

  async function refresh() {
    const run = await attempt(problem, async () => {
      const found = await get("run", { name });
      if (found.problem) throw new Error(found.problem);
      return found;
    });
    if (!run) return;
    const { steps = 0, episodes = 0, seconds = 0, return: gain } = run.newest ?? {};
    const totals = [["Steps", number(steps)], ["Episodes", number(episodes)], ["Time", clock(seconds)], gain != null && ["Newest return", number(gain)]];
    fill(standing, run.algorithm && facts([["Algorithm", run.algorithm], ["Environment", run.environment], ...totals]));
    Object.assign(badge, { className: `badge ${run.status}`, textContent: run.status });
    if (run.log && log.textContent !== run.log) [log.textContent, printed.hidden] = [run.log, false];
    if (run.settings && !settings.firstChild) describe(run);
    if (run.status !== status) {
      fill(controls, controlsFor(run));
      printed.open = run.status === "failed";
    }
    status = run.status;
    if (run.changed !== changed || changed === undefined) await curves.load();
    changed = run.changed;
  }

  const top = card(h("div", { class: "row middle" }, h("h2", {}, name), badge), problem, standing, controls, refusal, note, settings, printed);
  return { node: [top, curves.node, agent], refresh, close: () => (curves.close(), episode.close()) };
}
