// Which number each state shows, and its colour.

import { number } from "../dom.js";

export function shading(scene, shown) {
  const { values, exact, playable } = scene;
  const ofErrors = shown === "errors" && exact;
  const numbers = ofErrors ? values.map((value, state) => value - exact[state]) : shown === "exact" && exact ? exact : values;
  // The exact values set the scale, so that colours mean the same from one step to the next.
  const scale = (exact ?? values).filter((_, state) => playable[state]);
  const [low, high] = [Math.min(0, ...scale), Math.max(0, ...scale)];
  const share = (state) => (ofErrors ? Math.abs(numbers[state]) : numbers[state] - low) / (high - low || 1);
  const [from, to] = ofErrors ? ["surface", "wrong"] : ["low", "high"];
  return {
    numbers,
    range: ofErrors ? [low - high, high - low] : [low, high],
    colour: (state) => `color-mix(in oklab, var(--${to}) ${Math.round(100 * Math.min(1, Math.max(0, share(state))))}%, var(--${from}))`,
    label: (state) => number(Math.abs(numbers[state]) < 1 ? Math.round(100 * numbers[state]) / 100 : numbers[state], 3),
  };
}

export function describe(scene, state) {
  const actions = scene.action_values[state].flatMap((value, action) => (value == null ? [] : `${scene.actions[action]}: ${number(value)}`));
  const exact = scene.exact ? `, exactly ${number(scene.exact[state])}` : "";
  return [`State ${scene.states[state]}: ${number(scene.values[state])}${exact}`, ...actions].join("\n");
}
