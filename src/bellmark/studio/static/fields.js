// A form's fields, from the server's description of a settings class. One left empty is left to the preset.

import { field, h, select, sentence } from "./dom.js";

export function settingsForm(described, given = {}, { brief = false, defaults = true } = {}) {
  const controls = described.map(({ name, choices = [], default: usual }) => {
    const placeholder = (defaults && usual) || "auto";
    const control = choices.length
      ? select([["", `auto${defaults && usual ? ` (${usual})` : ""}`], ...choices])
      : h("input", { placeholder, autocomplete: "off", spellcheck: "false" });
    return Object.assign(control, { name, value: given[name] ?? "" });
  });
  const nodes = described.map(({ name, help }, place) => {
    if (brief && help) controls[place].title = help;
    return field(sentence(name), controls[place], brief ? null : help);
  });
  const filled = () => controls.filter((control) => control.value.trim());
  return { nodes, values: () => Object.fromEntries(filled().map((control) => [control.name, control.value.trim()])) };
}

export const deviceSelect = () => select([["", "cpu"], "auto", "cuda"]);
