// Drawing a grid. The drawing is kept in the browser, so that it outlasts the page.

import { checkbox, field, fill, h, hint, numberInput, row, tick, withArrowKeys } from "../dom.js";
import { KINDS } from "./grid.js";

const FIRST = {
  cells: [". . . # . . . .", ". # . # . . -5 .", "S # . . . . . G", ". . . C C C . ."].map((line) => line.split(" ")),
  wind: [0, 0, 0, 0, 0, 0, 0, 0],
  step_reward: -1,
  slip: 0,
  king: false,
};
const kindOf = (cell) => (cell[0] in KINDS ? cell[0] : ".");
const rewardOf = (cell) => cell.replace(/^[.#SGXC]/, "");

export function gridEditor(longestSide, onchange) {
  const drawing = JSON.parse(localStorage.drawing ?? JSON.stringify(FIRST));
  const [board, winds] = [h("div", { class: "editor" }), h("div", { class: "editor winds" })];
  const amount = numberInput({ value: 10, "aria-label": "The reward to paint" });
  let brush = "#";

  function change(name, value) {
    drawing[name] = value;
    localStorage.drawing = JSON.stringify(drawing);
    onchange();
  }

  function cellButton(y, x) {
    const node = h("button", { type: "button" });
    const dress = () => {
      const [kind, reward] = [kindOf(drawing.cells[y][x]), rewardOf(drawing.cells[y][x])];
      Object.assign(node, { className: KINDS[kind], ariaLabel: `Row ${y + 1}, column ${x + 1}: ${KINDS[kind]} ${reward}` });
      node.textContent = kind.replace(/[.#]/, "") + reward;
    };
    const paint = () => {
      const [kind, reward] = [kindOf(drawing.cells[y][x]), Number(amount.value)];
      drawing.cells[y][x] = brush === "reward" ? `${kind === "#" ? "." : kind}${reward < 0 ? "" : "+"}${reward}` : brush;
      dress();
      change("cells", drawing.cells);
    };
    Object.assign(node, { onclick: paint, onmousedown: paint, onmouseenter: (event) => event.buttons && paint() });
    dress();
    return node;
  }

  function lay() {
    const columns = drawing.wind.length;
    for (const node of [board, winds]) node.style.setProperty("--columns", columns);
    withArrowKeys(fill(board, drawing.cells.map((line, y) => line.map((_, x) => cellButton(y, x)))), columns);
    const strength = (value, x) =>
      numberInput({ value, step: 1, "aria-label": `Wind in column ${x + 1}`, onchange: (event) => change("wind", drawing.wind.with(x, Number(event.target.value))) });
    fill(winds, drawing.wind.map(strength));
  }

  function resize() {
    const [rows, columns] = sides.map((input) => (input.value = Math.min(longestSide, Math.max(2, Math.round(input.value)))));
    drawing.wind = Array.from({ length: columns }, (_, x) => drawing.wind[x] ?? 0);
    change("cells", Array.from({ length: rows }, (_, y) => drawing.wind.map((_, x) => drawing.cells[y]?.[x] ?? ".")));
    lay();
  }

  const sides = [drawing.cells.length, drawing.wind.length].map((value) => numberInput({ value, step: 1, min: 2, max: longestSide, onchange: resize }));
  const amountOf = (name, more) => numberInput({ value: String(drawing[name]), ...more, onchange: (event) => change(name, Number(event.target.value)) });
  const brushes = [...Object.entries(KINDS), ["reward", "reward"]].map(([value, label]) =>
    tick(label, h("input", { type: "radio", name: "brush", checked: value === brush, onchange: () => (brush = value) })),
  );
  lay();
  const node = h(
    "div",
    { class: "stack" },
    row(
      field("Rows", sides[0]),
      field("Columns", sides[1]),
      field("Reward of a step", amountOf("step_reward")),
      field("Chance of slipping", amountOf("slip", { min: 0, max: 1, step: 0.05 })),
      tick("Diagonal moves", checkbox({ checked: drawing.king, onchange: (event) => change("king", event.target.checked) })),
    ),
    h("div", { class: "row", role: "radiogroup", "aria-label": "Paint with" }, brushes, amount),
    h("div", { class: "scroll plain" }, board, winds),
    hint("The numbers beneath are each column's upward wind. A goal pays −1, and a trap or a cliff −100, unless you paint a reward on it."),
  );
  return { node, drawing: () => drawing };
}
