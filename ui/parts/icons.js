/* Line drawings on a grid of 16. They only ever stand beside words that say the same. */
import { h } from "../core/dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5z";

const PATHS = {
  good: `${RING}M5.4 8.2l1.8 1.8 3.4-3.8`,
  busy: `${RING}M8 4.8V8l2.2 1.4`,
  warn: "M8 2.2l6.3 11.2H1.7zM8 6.6v3M8 11.5v.1",
  bad: `${RING}M5.9 5.9l4.2 4.2M10.1 5.9l-4.2 4.2`,
  idle: `${RING}M5.5 8h5`,
  note: `${RING}M8 7.5v3.4M8 5.2v.1`,
  advice: "M2 4.5h6.5M12 4.5h2M2 11.5h2M7.5 11.5H14M10.3 2.7v3.6M5.7 9.7v3.6",
  dot: "M8 7.2a.8.8 0 1 0 0 1.6a.8.8 0 0 0 0-1.6z",
  plus: "M8 3v10M3 8h10",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9zM10.4 10.4l3.3 3.3",
  sun: "M8 5.2a2.8 2.8 0 1 0 0 5.6a2.8 2.8 0 0 0 0-5.6zM8 1.3v1.4M8 13.3v1.4M1.3 8h1.4M13.3 8h1.4M3.3 3.3l1 1M11.7 11.7l1 1M3.3 12.7l1-1M11.7 4.3l1-1",
  moon: "M13.5 9.6A5.8 5.8 0 0 1 6.4 2.5a5.8 5.8 0 1 0 7.1 7.1z",
  key: "M5.2 8a2.8 2.8 0 1 0 0 5.6a2.8 2.8 0 0 0 0-5.6zM7.2 8.8l6-6M11 5l2 2",
  folder: "M1.8 3.5h4.4l1.5 1.8h6.5v7.5H1.8z",
  file: "M3.5 1.8h5.7l3.3 3.3v9.1h-9zM9 2v3.3h3.3",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: PATHS[name] }));
}
