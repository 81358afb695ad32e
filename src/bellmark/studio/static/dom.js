// Building elements. Text only ever becomes text nodes, so no name can turn into markup.

function dress(node, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (value == null || value === false) continue;
    if (name === "style") for (const entry of Object.entries(value)) node.style.setProperty(...entry);
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

export const h = (tag, properties = {}, ...children) => dress(document.createElement(tag), properties, children);

export const svg = (tag, properties = {}, ...children) =>
  dress(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

export function number(value, digits = 4) {
  if (value == null) return "–";
  const size = Math.abs(value);
  const options = size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  const text = size && (size < 1e-4 || size >= 1e12) ? value.toExponential(1) : (value + 0).toLocaleString("en", options);
  return text.replaceAll("-", "−");
}

export const percent = (share) => `${Math.round(100 * share)}%`;
export const sentence = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
export const button = (label, onclick, kind) => h("button", { type: "button", class: kind, onclick }, label);
export const card = (...children) => h("section", { class: "card" }, children);
export const row = (...children) => h("div", { class: "row" }, children);
export const hint = (...children) => h("p", { class: "hint" }, children);
export const empty = (title, ...words) => h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, words));
export const tick = (label, input) => h("label", { class: "tick" }, input, label);
export const checkbox = (properties) => h("input", { type: "checkbox", ...properties });
export const numberInput = (properties) => h("input", { type: "number", step: "any", ...properties });

export const heading = (title, words) => h("div", { class: "heading" }, h("h1", {}, title), h("p", {}, words));

let fields = 0;

export function field(label, control, help) {
  control.id ||= `field-${++fields}`;
  if (help) control.setAttribute("aria-describedby", `${control.id}-help`);
  const words = help ? h("small", { id: `${control.id}-help` }, help) : null;
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control, words);
}

// Each entry is a value, a [value, label], or a [group's label, entries].
export function options(entries) {
  return entries.map((entry) => {
    const [value, label] = Array.isArray(entry) ? entry : [entry, entry];
    return Array.isArray(label) ? h("optgroup", { label: value }, options(label)) : h("option", { value }, label);
  });
}

export function select(entries, value, onchange) {
  const node = h("select", { onchange }, options(entries));
  if (value != null) node.value = value;
  return node;
}

export const facts = (entries) =>
  h(
    "dl",
    { class: "facts" },
    entries.filter(Boolean).map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );

export function table(header, rows) {
  const numeric = header.map((_, place) => typeof rows[0]?.[place] === "number");
  const cell = (tag) => (value, place) =>
    h(tag, { class: numeric[place] && "number" }, typeof value === "number" ? number(value, 7) : value);
  const body = rows.map((cells) => h("tr", {}, cells.map(cell("td"))));
  const whole = h("table", {}, h("thead", {}, h("tr", {}, header.map(cell("th")))), h("tbody", {}, body));
  return h("div", { class: "scroll", tabindex: 0 }, whole);
}

export const problemBox = () => h("p", { class: "problem", role: "alert", hidden: true });

export function complain(box, message) {
  box.textContent = message ?? "";
  box.hidden = !message;
}

// Gives the work's result; or shows why there is none.
export async function attempt(box, work) {
  try {
    const result = await work();
    complain(box, null);
    return result;
  } catch (error) {
    if (error.name !== "AbortError") complain(box, error.message);
  }
}

// Says what is going on, if it takes long enough to wonder.
export async function patiently(note, words, work) {
  const timer = setTimeout(() => fill(note, h("span", { class: "spinner" }), words), 300);
  try {
    return await work();
  } finally {
    clearTimeout(timer);
    fill(note);
  }
}

export const waitingNote = () => h("span", { class: "waiting", role: "status" });
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export function debounced(work, milliseconds = 250) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}

// Makes a grid of buttons one stop for Tab, within which the arrow keys move.
export function withArrowKeys(grid, columns, current = 0) {
  const cells = [...grid.querySelectorAll(":scope > button")];
  const mark = (chosen) => cells.forEach((cell) => (cell.tabIndex = cell === chosen ? 0 : -1));
  mark(cells[current] ?? cells[0]);
  cells.forEach((cell, place) => {
    cell.onfocus = () => mark(cell);
    cell.onkeydown = (event) => {
      const stride = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
      if (!stride) return;
      event.preventDefault();
      cells[place + stride]?.focus();
    };
  });
  return grid;
}
