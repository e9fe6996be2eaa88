/* One quantity over time, against what is reserved of it. */
import { h } from "../core/dom.js";
import { SECOND, clock } from "../core/format.js";
import { percent, plot } from "./marks.js";

/** @typedef {{time: number, value: number}} Point */

const SPAN_MIN = 20 * SECOND;
/* A longer silence is drawn as a gap. */
const GAP = 5 * SECOND;

/** @param {Point[]} points */
function runsOf(points) {
  /** @type {Point[][]} */
  const runs = [];
  points.forEach((point, at) => {
    if (at === 0 || point.time - points[at - 1].time > GAP) runs.push([]);
    runs.at(-1)?.push(point);
  });
  return runs;
}

/** @param {{name: string, points: Point[], reserved: number, least: number, format: (value: number) => string}} chart */
export function lineChart({ name, points, reserved, least, format }) {
  const latest = points.at(-1);
  const end = latest?.time ?? 0;
  const span = Math.max(SPAN_MIN, end - (points[0]?.time ?? 0));
  const peak = Math.max(0, ...points.map((point) => point.value));
  // The reservation is the top, unless the line would then lie flat on the floor.
  const doubled = least * 2 ** Math.max(0, Math.ceil(Math.log2((peak * 1.1) / least)));
  const top = peak <= reserved && peak > reserved / 8 ? reserved : doubled;

  const x = (/** @type {Point} */ point) => (100 * (1 - (end - point.time) / span)).toFixed(2);
  const shapes = runsOf(points).map((run) => {
    const line = run.map((point) => `${x(point)},${(100 * (1 - point.value / top)).toFixed(2)}`).join(" ");
    return [
      h("polygon.area", { points: `${x(run[0])},100 ${line} ${x(run[run.length - 1])},100` }),
      h("polyline.line", { points: line }),
    ];
  });
  const level = percent(1 - reserved / top);
  return h(
    "figure.chart",
    null,
    h(
      "figcaption",
      null,
      name,
      " ",
      h("b", null, latest ? format(latest.value) : "…"),
      " ",
      h("span.muted", null, `of ${format(reserved)} reserved`),
    ),
    plot(
      [format(top), "0"],
      latest ? [clock(end - span), clock(end)] : ["", ""],
      `${name} over time. Its peak is ${format(peak)}.`,
      [
        h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, shapes),
        reserved <= top && h("line.level", { x1: 0, x2: "100%", y1: level, y2: level }),
        latest && h("circle.latest", { cx: "100%", cy: percent(1 - latest.value / top), r: 3 }),
      ],
    ),
  );
}
