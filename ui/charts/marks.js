/* What the charts share. They place things in percentages, so text keeps its size at any width. */
import { h } from "../core/dom.js";

/** @param {number} share From 0 to 1. */
export const percent = (share) => `${(100 * share).toFixed(3)}%`;

/** Stripes, so that trouble shows without colour. Each chart that uses them holds them once. */
export function hatching() {
  return h(
    "svg.definitions",
    { "aria-hidden": true },
    h(
      "pattern",
      { id: "hatch", width: 6, height: 6, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" },
      h("rect.stripe", { width: 2, height: 6 }),
    ),
  );
}

const HATCHED = ["critical", "repair"];

/** A rectangle in the look of a state. @param {string} state @param {import("../core/dom.js").Props} box */
export function mark(state, box) {
  return [
    h("rect.mark", { ...box, class: state }),
    HATCHED.includes(state) && h("rect", { ...box, fill: "url(#hatch)" }),
  ];
}

/** @param {[string, string][]} entries States and their names. */
export function legend(entries) {
  return h(
    "ul.legend",
    { "aria-label": "Legend" },
    entries.map(([state, name]) =>
      h(
        "li",
        null,
        h(
          "svg",
          { width: 16, height: 12, "aria-hidden": true },
          mark(state, { x: 0.5, y: 0.5, width: 15, height: 11, rx: 2 }),
        ),
        name,
      ),
    ),
  );
}

/** A plot between its scales. @param {[string, string]} values Top and bottom. @param {[string, string]} times
 * @param {string} description @param {import("../core/dom.js").Content} marks */
export function plot(values, times, description, marks) {
  const rules = ["0%", "50%", "100%"].map((y) => h("line.rule", { x1: 0, x2: "100%", y1: y, y2: y }));
  return h(
    "div.plot",
    null,
    h(
      "div.values",
      { "aria-hidden": true },
      values.map((text) => h("span", null, text)),
    ),
    h("svg.canvas", { role: "img", "aria-label": description }, rules, marks),
    h(
      "div.times",
      { "aria-hidden": true },
      times.map((text) => h("span", null, text)),
    ),
  );
}
