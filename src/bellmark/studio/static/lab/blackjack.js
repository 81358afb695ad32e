// Blackjack's two value surfaces, each above a map of where the greedy policy sticks.

import { h, number, svg } from "../dom.js";
import { describe, shading } from "./shading.js";

const TEN = [...Array(10).keys()];
const [LEAST_TOTAL, CELL] = [12, 19];
const cardName = (card) => (card ? String(card + 1) : "A");
const text = ([x, y], words) => svg("text", { x, y, class: "axis" }, String(words));

export function blackjack(scene, shown) {
  const shade = shading(scene, shown);
  const places = new Map(scene.states.map((name, state) => [String(name), state]));
  const halves = [0, 1].map((ace) => {
    const at = (card, total) => places.get(`${card + 1},${total + LEAST_TOTAL},${ace}`);
    const title = ace ? "With a usable ace" : "Without a usable ace";
    const hasPolicy = scene.greedy[at(0, 0)].some(Boolean);
    const properties = { viewBox: `0 0 360 ${hasPolicy ? 510 : 275}`, role: "img", "aria-label": title };
    return h("figure", {}, h("figcaption", {}, title), svg("svg", properties, surface(at, shade), hasPolicy && policy(at, scene)));
  });
  return h("div", { class: "halves" }, halves);
}

function surface(at, shade) {
  const reach = Math.max(1, ...shade.range.map(Math.abs));
  const point = (card, total, value) => [45 + 19 * card + 13 * total, 205 + 4 * card - 7 * total - 52 * (1 + value / reach)];
  const corner = ([card, total]) => point(card, total, shade.numbers[at(card, total)]);
  const nine = TEN.slice(0, -1);
  // From the back to the front, so that nearer patches cover further ones.
  const patches = nine.toReversed().flatMap((total) =>
    nine.map((card) => {
      const points = [[card, total], [card + 1, total], [card + 1, total + 1], [card, total + 1]].map(corner).join(" ");
      return svg("polygon", { points, class: "patch", style: { fill: shade.colour(at(card, total + 1)) } });
    }),
  );
  const floor = [[0, 0], [9, 0], [9, 9], [0, 9]].map((place) => point(...place, -reach));
  return [
    svg("path", { d: `M${point(0, 0, reach)}L${floor.join("L")}L${floor[0]}`, class: "frame" }),
    patches,
    [-reach, 0, reach].map((value) => text(point(-1, 0, value), number(value, 2))),
    [0, 9].map((card) => text(point(card + 0.5, -1.2, -reach), cardName(card))),
    [0.5, 9].map((total) => text(point(9.9, total, -reach), Math.floor(total) + LEAST_TOTAL)),
    text(point(4.5, -2.6, -reach), "Dealer shows"),
    text(point(11.6, 3.6, -reach), "Player's total"),
  ];
}

function policy(at, scene) {
  const place = (card, total) => [85 + CELL * card, 466 - CELL * total];
  const stick = scene.actions.indexOf("stick");
  const cells = TEN.flatMap((total) =>
    TEN.map((card) => {
      const [[x, y], best] = [place(card, total), scene.greedy[at(card, total)]];
      const kind = best.every(Boolean) ? "" : best[stick] ? "stick" : "hit";
      return svg(
        "g",
        { class: `choice ${kind}` },
        svg("rect", { x, y, width: CELL - 1, height: CELL - 1, rx: 2 }),
        svg("text", { x: x + CELL / 2, y: y + CELL / 2 }, kind.slice(0, 1).toUpperCase()),
        svg("title", {}, describe(scene, at(card, total))),
      );
    }),
  );
  return [
    text(place(5, 9.7), "The greedy policy: hit or stick"),
    cells,
    TEN.map((index) => [text(place(index + 0.5, -1.6), cardName(index)), text(place(-0.7, index - 0.5), index + LEAST_TOTAL)]),
  ];
}
