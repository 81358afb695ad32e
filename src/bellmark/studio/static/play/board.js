// The board as a grid of buttons, with a search laid over it.

import { fill, h, number, percent, withArrowKeys } from "../dom.js";

const SIDES = ["first", "second"];
const MOST_MARKS = 12;

// `play` is false unless it is the person's turn.
export function drawBoard(board, game, position, search, overlay, play) {
  const { rows, columns, stones, legal, last } = position;
  const focused = [...board.children].indexOf(document.activeElement);
  const byCell = new Map(legal.map((entry) => [entry.cell, entry]));
  const amountAt = (cell) => search?.moves?.[byCell.get(cell)?.move]?.[overlay] ?? 0;
  const amounts = [...byCell.keys()].map(amountAt).sort((one, other) => other - one);
  const [most, tooLittle] = [amounts[0], amounts[MOST_MARKS] ?? 0];

  function mark(cell) {
    const place = search && overlay === "line" ? search.line.findIndex((step) => step.cell === cell) : -1;
    if (place >= 0) return h("span", { class: `stone ghost ${SIDES[search.line[place].player]}` }, String(place + 1));
    const amount = amountAt(cell);
    if ((amount <= tooLittle && amount < most) || !amount || (overlay === "prior" && amount < 0.005)) return null;
    return h("span", { class: "heat", style: { "--share": amount / most } }, overlay === "prior" ? percent(amount) : number(amount));
  }

  const cells = stones.map((stone, cell) => {
    // Where stones fall, anywhere in a column will do.
    const entry = game === "connect4" ? legal.find((one) => one.cell % columns === cell % columns) : byCell.get(cell);
    const place = entry?.name ?? `Row ${Math.floor(cell / columns) + 1}, column ${(cell % columns) + 1}`;
    return h(
      "button",
      {
        type: "button",
        class: play && byCell.has(cell) && "legal",
        title: entry?.name,
        "aria-label": stone ? `${place}: ${SIDES[stone - 1]} player's stone` : place,
        "aria-disabled": String(!(play && entry)),
        onclick: () => play && entry && play(entry.move),
      },
      stone ? h("span", { class: `stone ${SIDES[stone - 1]}${cell === last ? " last" : ""}` }) : mark(cell),
    );
  });
  board.className = `board ${game.split(":")[0]}`;
  board.style.setProperty("--columns", columns);
  board.style.setProperty("--rows", rows);
  withArrowKeys(fill(board, cells), columns, focused >= 0 ? focused : (last ?? (rows >> 1) * columns + (columns >> 1)));
  cells[focused]?.focus();
}
