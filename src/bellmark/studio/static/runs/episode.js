// The agent playing an episode, with the numbers behind each action beside the picture.

import { lines } from "../api.js";
import { attempt, button, card, facts, fill, h, hint, number, problemBox, row, waitingNote } from "../dom.js";

export function episodeCard(name) {
  const [picture, reasons] = [h("img", { alt: "The environment as the agent plays" }), h("div", { class: "stack" })];
  const slider = h("input", { type: "range", min: 0, max: 0, value: 0, class: "grow", "aria-label": "Step", oninput: () => (halt(), draw()), onfocus: () => halt() });
  const toggle = button("Pause", () => (timer ? halt() : play()), "steady");
  const watch = button("Watch an episode", begin, "primary");
  const stage = h("div", { class: "stack", hidden: true }, h("div", { class: "stage" }, picture, reasons), h("div", { class: "row middle" }, toggle, slider));
  const [problem, note] = [problemBox(), waitingNote()];
  let [frames, seed, timer, request, complete] = [[], 0];

  async function begin() {
    close();
    const own = (request = new AbortController());
    [frames, complete, slider.value] = [[], false, 0];
    fill(note, h("span", { class: "spinner" }), "Loading the agent.");
    await attempt(problem, async () => {
      for await (const frame of lines("episode", { name, seed: seed++ }, own.signal)) {
        if (frame.error) throw new Error(frame.error);
        slider.max = frames.push(frame) - 1;
        if (frames.length > 1) continue;
        [stage.hidden, watch.textContent] = [false, "Another episode"];
        fill(note);
        draw();
        play();
      }
    });
    if (own === request) [complete] = [true, fill(note)];
  }

  function play() {
    if (complete && slider.value === slider.max) slider.value = 0;
    toggle.textContent = "Pause";
    timer = setInterval(() => {
      if (complete && slider.value === slider.max) return halt();
      slider.stepUp();
      draw();
    }, 1_000 / frames[0].fps);
  }

  function halt() {
    timer = clearInterval(timer);
    toggle.textContent = "Play";
  }

  function draw() {
    const frame = frames[slider.value];
    if (!frame) return;
    picture.src = frame.picture;
    const ending = hint(frame.cut ? "The episode was cut short here." : "The episode is over.");
    fill(reasons, facts([["Step", number(slider.valueAsNumber)], ["Return", number(frame.return)]]), frame.reasons ? bars(frame.reasons) : ending);
  }

  function close() {
    request?.abort();
    halt();
  }

  return { node: card(row(h("h2", { class: "grow" }, "The agent"), watch), problem, note, stage), close };
}

function bars({ title, names, numbers, taken, limits }) {
  const known = numbers.filter((value) => value != null);
  const [least, most] = [Math.min(...known), Math.max(...known)];
  // Values differ by little beside their size, so bars span only the differences, though never less than a twentieth.
  const span = 1.25 * Math.max(most - least, Math.abs(most) / 20) || 1;
  const rows = numbers.map((value, place) => {
    const [low, high] = limits ? [limits[0][place], limits[1][place]] : [most - span, most];
    const width = value == null ? 0 : (100 * (value - low)) / (high - low || 1);
    const bar = h("span", { class: "bar" }, h("span", { style: { width: `${width}%` } }));
    return h("li", { class: place === taken && "taken" }, h("span", {}, names[place]), bar, h("span", {}, value == null ? "illegal" : number(value)));
  });
  return [h("h3", {}, title), h("ul", { class: "bars" }, rows)];
}
