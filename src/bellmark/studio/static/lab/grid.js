// A grid with its values, greedy arrows, traces and wind.

import { number, svg } from "../dom.js";
import { describe, shading } from "./shading.js";

const SIDE = 60;
export const KINDS = { ".": "floor", "#": "wall", S: "start", G: "goal", X: "trap", C: "cliff" };

export function grid(scene, shown) {
  const { cells, kinds, rewards, wind } = scene;
  const shade = shading(scene, shown);
  const floors = rewards.flatMap((line, y) => line.filter((_, x) => ".S".includes(kinds[y][x]))).sort();
  const usualReward = floors[floors.length >> 1];

  function cell(state, x, y) {
    const [kind, reward, live] = [KINDS[kinds[y][x]], rewards[y][x], scene.playable[state]];
    const box = { x: -SIDE / 2 + 1, y: -SIDE / 2 + 1, width: SIDE - 2, height: SIDE - 2, rx: 5 };
    const pays = kind !== "wall" && reward !== usualReward && (reward > 0 ? "+" : "") + number(reward);
    const trace = live ? Math.min(1, scene.traces?.[state] ?? 0) : 0;
    return svg(
      "g",
      { transform: `translate(${(x + 0.5) * SIDE} ${(y + 0.5) * SIDE})`, class: `cell ${kind}` },
      svg("rect", { ...box, style: live ? { fill: shade.colour(state) } : {} }),
      trace > 0 && svg("circle", { class: "trace", r: 5 + 15 * Math.sqrt(trace) }),
      state === scene.state && svg("circle", { class: "agent", r: 19 }),
      live
        ? [arrows(state), svg("text", { class: shade.label(state).length > 3 && "long" }, shade.label(state)), svg("title", {}, describe(scene, state))]
        : kind === "floor"
          ? svg("title", {}, "No episode can reach this cell.")
          : kind !== "wall" && svg("text", { class: "word", y: pays ? -7 : 0 }, kind),
      kind === "start" && svg("text", { class: "corner", x: -21, y: -20 }, "S"),
      pays && svg("text", live ? { class: "corner", x: 17, y: 22 } : { class: "word", y: 9 }, pays),
    );
  }

  function arrows(state) {
    const best = scene.moves.filter((_, action) => scene.greedy[state][action]);
    const kind = best.length === scene.moves.length ? "arrow tied" : "arrow";
    return best
      .filter(([down, right]) => down || right)
      .map(([down, right]) => {
        const transform = `rotate(${(180 / Math.PI) * Math.atan2(down, right)}) translate(${down && right ? 31 : 21})`;
        return svg("path", { class: kind, d: "M0 -5L7 0L0 5Z", transform });
      });
  }

  const [width, height] = [cells[0].length * SIDE, cells.length * SIDE + (wind.some(Boolean) ? 26 : 0)];
  const gusts = wind.map(
    (strength, x) => strength !== 0 && svg("text", { class: "wind", x: (x + 0.5) * SIDE, y: height - 11 }, `${strength > 0 ? "↑" : "↓"} ${Math.abs(strength)}`),
  );
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The grid, with each cell's value", style: { "max-width": `${1.35 * width}px` } },
    cells.map((line, y) => line.map((state, x) => cell(state, x, y))),
    gusts,
  );
}
