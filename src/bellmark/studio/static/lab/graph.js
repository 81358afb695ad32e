// A small model as a graph: circles for states, dots for actions, and arrows with their chances.

import { number, svg } from "../dom.js";
import { describe, shading } from "./shading.js";

const [WIDTH, HEIGHT, RADIUS] = [720, 480, 31];
const CENTRE = [WIDTH / 2 + 25, HEIGHT / 2];
const towards = ([x, y], angle, length) => [x + length * Math.cos(angle), y + length * Math.sin(angle)];
const angleOf = (from, to) => Math.atan2(to[1] - from[1], to[0] - from[0]);
const distance = (from, to) => Math.hypot(to[0] - from[0], to[1] - from[1]);
const text = ([x, y], words, kind) => svg("text", { x, y, class: kind }, words);

export function graph(scene, shown) {
  const shade = shading(scene, shown);
  const places = scene.states.map((_, state) => {
    const angle = Math.PI + (2 * Math.PI * state) / scene.states.length;
    return [CENTRE[0] + 270 * Math.cos(angle), CENTRE[1] + 185 * Math.sin(angle)];
  });
  const labels = [];

  function arrow(from, state, chance) {
    const bend = towards(from, angleOf(from, places[state]) - 0.2, distance(from, places[state]) / 2);
    const control = distance(from, places[state]) < 110 ? towards(from, angleOf(from, places[state]) - 1.1, 60) : bend;
    const back = angleOf(places[state], control);
    const tip = towards(places[state], back, RADIUS + 2);
    const middle = from.map((start, axis) => (9 * start + 12 * control[axis] + 4 * tip[axis]) / 25);
    if (chance < 1 && scene.edges.length <= 12) labels.push(text(middle, number(chance, 2), "tag"));
    return [
      svg("path", { d: `M${from}Q${control} ${towards(tip, back, 8)}`, class: "way" }),
      svg("path", { d: `M${tip}L${towards(tip, back + 0.4, 12)}L${towards(tip, back - 0.4, 12)}Z`, class: "head" }),
    ];
  }

  const bearings = places.map(() => []);
  const edges = scene.edges.map(({ state, action, reward, successors }) => {
    const here = places[state];
    const others = successors.filter(([next]) => next !== state).map(([next]) => places[next]);
    const aim = [0, 1].map((axis) => others.reduce((sum, place) => sum + place[axis], 0) / others.length);
    let angle = others.length ? angleOf(here, aim) - 0.25 : angleOf(CENTRE, here) - 1.2;
    while (bearings[state].some((taken) => Math.cos(taken - angle) > 0.85)) angle += 0.35;
    bearings[state].push(angle);
    const dot = towards(here, angle, 88);
    const name = scene.actions.length > 1 ? scene.actions[action] : "";
    labels.push(text([dot[0], dot[1] - 15], `${name} ${reward > 0 ? "+" : ""}${number(reward)}`, "tag action"));
    return svg(
      "g",
      { class: scene.greedy[state][action] && scene.actions.length > 1 ? "edge best" : "edge" },
      svg("path", { d: `M${here}L${dot}`, class: "way" }),
      svg("circle", { cx: dot[0], cy: dot[1], r: 5, class: "head" }),
      successors.map(([next, chance]) => arrow(dot, next, chance)),
    );
  });

  const states = places.map(([x, y], state) => {
    const live = scene.playable[state];
    const trace = Math.min(1, scene.traces?.[state] ?? 0);
    return svg(
      "g",
      { transform: `translate(${x} ${y})`, class: "node" },
      trace > 0 && svg("circle", { class: "trace", r: RADIUS + 12 * Math.sqrt(trace) }),
      svg("rect", { x: -RADIUS, y: -RADIUS, width: 2 * RADIUS, height: 2 * RADIUS, rx: live ? RADIUS : 18, style: live ? { fill: shade.colour(state) } : {} }),
      state === scene.state && svg("circle", { class: "agent", r: RADIUS }),
      text([0, live ? -9 : 0], String(scene.states[state]), "name"),
      live && [text([0, 11], shade.label(state)), svg("title", {}, describe(scene, state))],
    );
  });
  const properties = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, class: "graph", role: "img", "aria-label": "The states and actions as a graph" };
  return svg("svg", properties, edges, states, labels);
}
