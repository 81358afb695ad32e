// Starting a run, from a form that is made of the settings classes.

import { get, post } from "../api.js";
import { attempt, button, debounced, field, fill, h, hint, numberInput, options, patiently, problemBox, row, select, waitingNote } from "../dom.js";
import { deviceSelect, settingsForm } from "../fields.js";

export function newRun(choices) {
  const groups = Object.entries(choices.algorithms);
  const algorithm = select(groups.map(([title, names]) => [title, Object.keys(names)]), "dqn", load);
  const env = h("input", { value: "CartPole-v1", list: "environments", class: "wide", required: true, autocomplete: "off" });
  const [name, seed, preset] = [h("input", { placeholder: "auto", class: "wide" }), numberInput({ value: "0", min: 0, step: 1 }), select([])];
  const device = deviceSelect();
  const envArgs = h("textarea", { rows: 2, spellcheck: "false" });
  const budget = settingsForm(choices.budgets, {}, { brief: true });
  const [summary, fields, command, problem, note] = [hint(), h("div", { class: "fields" }), h("pre", { tabindex: 0 }), problemBox(), waitingNote()];
  const start = h("button", { class: "primary" }, "Start");
  let [settings, turn] = [settingsForm([])];

  const launch = () => ({
    algorithm: algorithm.value,
    env: env.value.trim(),
    name: name.value,
    seed: seed.value || 0,
    preset: preset.value || null,
    device: device.value || null,
    env_args: envArgs.value.split("\n").filter((line) => line.trim()),
    budget: budget.values(),
    settings: settings.values(),
  });

  async function load() {
    const asked = algorithm.value;
    const form = await attempt(problem, () => get("form", { algorithm: asked }));
    if (!form || asked !== algorithm.value) return;
    summary.textContent = groups.find(([, names]) => asked in names)[1][asked];
    settings = settingsForm(form.fields);
    fill(fields, settings.nodes);
    fill(preset, options([["", "auto"], ...form.presets]));
    await showCommand();
  }

  async function showCommand() {
    const own = (turn = Symbol());
    const answer = await post("command", launch()).catch((error) => error);
    if (own !== turn) return;
    await attempt(problem, () => (answer.command ? null : Promise.reject(answer)));
    command.textContent = answer.command ?? "…";
  }

  async function onsubmit(event) {
    event.preventDefault();
    [start.disabled, turn] = [true, null];
    const begun = await attempt(problem, () => patiently(note, "Starting.", () => post("start", launch())));
    start.disabled = false;
    if (begun && node.isConnected) location.hash = `#/runs/open/${encodeURIComponent(begun.name)}`;
  }

  const later = debounced(() => start.disabled || showCommand());
  const node = h(
    "form",
    { class: "card", onsubmit, oninput: (event) => event.target !== algorithm && later() },
    h("h2", {}, "A new run"),
    row(field("Algorithm", algorithm), field("Environment", env), field("Seed", seed), field("Name", name)),
    summary,
    h("datalist", { id: "environments" }, options(choices.environments)),
    h("h3", {}, "Stop at the first of these"),
    row(budget.nodes),
    h(
      "details",
      {},
      h("summary", {}, "Settings"),
      hint("One that is left empty comes from the preset. The defaults shown are those of the first preset."),
      h("div", { class: "fields" }, field("Preset", preset), field("Device", device), field("The environment's arguments", envArgs, "KEY=VALUE, one on each line.")),
      fields,
    ),
    h("h3", {}, "The same in a terminal"),
    command,
    problem,
    h("div", { class: "row middle" }, start, button("Copy the command", () => navigator.clipboard.writeText(command.textContent)), note),
  );
  load();
  return { node };
}
