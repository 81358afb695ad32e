// Moves between the pages, each of which is built once and keeps its state.

import { attempt, h, problemBox } from "./dom.js";
import { recolourCharts } from "./chart.js";

const TITLES = { lab: "Lab", runs: "Runs", play: "Play", solve: "Solve" };
const main = document.querySelector("main");
const pages = {};
let leave = () => {};

async function route() {
  const [, asked, ...rest] = location.hash.split("/");
  const name = Object.hasOwn(TITLES, asked) ? asked : "lab";
  const hash = location.hash;
  document.title = `${TITLES[name]} · bellmark studio`;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  leave();
  const problem = problemBox();
  await attempt(problem, async () => {
    const page = await (pages[name] ??= import(`./${name}/page.js`).then((module) => module.build()));
    if (hash !== location.hash) return;
    if (!page.node.isConnected) main.replaceChildren(page.node);
    leave = () => page.leave?.();
    page.enter?.(rest.map(decodeURIComponent));
  });
  if (!problem.hidden) {
    delete pages[name];
    main.replaceChildren(h("h1", {}, TITLES[name]), problem);
  }
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  document.querySelector("#theme").ariaPressed = dark;
  recolourCharts();
}

document.querySelector("#theme").onclick = () => {
  localStorage.theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  setTheme(localStorage.theme === "dark");
};
setTheme(localStorage.theme ? localStorage.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches);
addEventListener("hashchange", route);
route();
