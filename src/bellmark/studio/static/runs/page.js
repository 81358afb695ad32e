// The runs in the folder, beside the one that is open, a comparison, or the form for a new one.

import { get } from "../api.js";
import { attempt, button, checkbox, empty, fill, h, heading, hint, number, pause, problemBox, row } from "../dom.js";
import { comparison } from "./comparison.js";
import { details } from "./details.js";
import { newRun } from "./form.js";

const MOST_LISTED = 300;

export async function build() {
  const choices = await get("choices");
  const [list, side, problem] = [h("ul", { class: "runs" }), h("div", { class: "stack" }), problemBox()];
  const filter = h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the runs", oninput: drawList });
  const compare = button("Compare", () => (location.hash = `#/runs/compare/${[...ticked].map(encodeURIComponent).join("/")}`));
  const all = checkbox({ "aria-label": "Tick all that match", onchange: tickAll });
  const [ticked, items, more] = [new Set(), new Map(), hint()];
  let [found, open, view, visit] = [{ runs: [] }];

  function matching() {
    const words = filter.value.toLowerCase();
    return found.runs.filter((run) => [run.name, run.algorithm, run.environment, run.status].join(" ").toLowerCase().includes(words));
  }

  function tickAll() {
    ticked.clear();
    if (all.checked) matching().forEach((run) => ticked.add(run.name));
    drawList();
  }

  // Items are kept and updated, so that a refresh never takes the keyboard's focus away.
  function itemFor({ name, algorithm, environment, status, newest = {} }) {
    if (!items.has(name)) {
      const onchange = (event) => (ticked[event.target.checked ? "add" : "delete"](name), drawList());
      items.set(name, h("li", {}, checkbox({ "aria-label": `Tick ${name}`, onchange }), h("a", { href: `#/runs/open/${encodeURIComponent(name)}` })));
    }
    const [box, link] = items.get(name).children;
    const words = [algorithm && `${algorithm} on ${environment}`, newest.steps && `${number(newest.steps)} steps`].filter(Boolean).join(" · ");
    box.checked = ticked.has(name);
    link.ariaCurrent = name === open ? "true" : null;
    if (link.textContent !== name + status + words) fill(link, h("b", {}, name), h("span", { class: `badge ${status}` }, status), h("small", {}, words));
    return items.get(name);
  }

  function drawList() {
    const runs = matching();
    const wanted = runs.slice(0, MOST_LISTED).map(itemFor);
    if (wanted.length !== list.children.length || wanted.some((item, place) => item !== list.children[place])) fill(list, wanted);
    const left = runs.length - wanted.length;
    more.textContent = left ? `And ${number(left)} more. Filter to find them.` : runs.length ? "" : found.runs.length ? "No run matches." : "None yet.";
    Object.assign(compare, { disabled: ticked.size < 2, textContent: ticked.size ? `Compare ${ticked.size}` : "Compare" });
  }

  function invitation() {
    if (found.runs.length) return empty("Pick a run", "Open one to see its curves and its agent, or tick several to compare them.");
    const start = h("a", { href: "#/runs/new" }, "Start one here");
    return empty(`There are no runs in ${found.folder}`, start, ", or in a terminal with ", h("code", {}, "bellmark train dqn CartPole-v1"), ".");
  }

  async function enter([kind, ...names]) {
    const own = (visit = Symbol());
    open = kind === "open" ? names[0] : null;
    view = kind === "open" ? details(open, choices) : kind === "compare" ? comparison(names) : kind === "new" ? newRun(choices) : null;
    fill(side, view?.node);
    if (view && matchMedia("(max-width: 860px)").matches) side.scrollIntoView();
    while (own === visit) {
      const began = performance.now();
      await Promise.all([attempt(problem, async () => (found = await get("runs"))), view?.refresh?.()]);
      if (own !== visit) break;
      drawList();
      if (!view && side.textContent !== invitation().textContent) fill(side, invitation());
      // Training needs the cores more than the page does.
      await pause(Math.min(10_000, Math.max(1_000, 10 * (performance.now() - began))));
      while (document.hidden && own === visit) await pause(500);
    }
  }

  function leave() {
    visit = null;
    view?.close?.();
  }

  const start = button("New run", () => (location.hash = "#/runs/new"), "primary");
  const picker = h("aside", { class: "card" }, row(start, compare), h("div", { class: "filter" }, all, filter), list, more);
  const node = h(
    "div",
    { class: "stack" },
    heading("Runs", "Each one trains in a process of its own, so closing the page or the studio loses nothing."),
    problem,
    h("div", { class: "split" }, picker, side),
  );
  return { node, enter, leave };
}
