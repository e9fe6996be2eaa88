/* An allocation's life in lanes: each task, each check with its grace, and each registration. */
import { h } from "../core/dom.js";
import { MILLISECOND, clock, duration } from "../core/format.js";
import { hatching, legend, mark, percent } from "./marks.js";
import { timeScale } from "./time_scale.js";

/** @typedef {ReturnType<typeof timeScale>} Scale */
/** @typedef {{kind: string, name: string, spans: Api.Span[], restarts: number[]}} Lane */

/** @type {Record<string, string>} */
const NAMES = {
  "restart-delay": "restart delay",
  trimmed: "no longer on record",
};
const LETTER_PX = 6.6;
const TICK_PX = 72;

/** @param {string} state */
const nameOf = (state) => NAMES[state] ?? state;

/** Tasks, then each check under its grace, then registrations. @param {Api.Span[]} spans @param {Api.Moment[]} moments */
function lanesOf(spans, moments) {
  /** @type {Map<string, Lane>} */
  const lanes = new Map();
  for (const span of spans) {
    const isCheck = span.Kind === "check" || span.Kind === "grace";
    const name = span.Kind === "task" ? span.Task : isCheck ? span.Check : span.Service;
    const key = isCheck
      ? `1 ${span.Service} ${span.CheckID} ${span.Kind === "grace" ? 0 : 1}`
      : `${span.Kind === "task" ? 0 : 2} ${name}`;
    const restarts =
      span.Kind === "task" && !lanes.has(key)
        ? moments.filter((each) => each.Kind === "Restarting" && each.Task === name)
        : [];
    const lane = lanes.get(key) ?? {
      kind: span.Kind === "registration" ? "service" : span.Kind,
      name,
      spans: [],
      restarts: restarts.map((each) => each.Time),
    };
    lane.spans.push(span);
    lanes.set(key, lane);
  }
  return [...lanes].sort(([a], [b]) => a.localeCompare(b)).map(([, lane]) => lane);
}

/** @param {Api.Span} span */
function describe(span) {
  const extent = span.End
    ? `${clock(span.Start)} to ${clock(span.End)} (${duration(span.End - span.Start)})`
    : `since ${clock(span.Start)}`;
  return `${nameOf(span.State)}, ${extent}${span.Text ? `: ${span.Text}` : ""}`;
}

/** @param {Api.Span} span @param {Scale} scale @param {number} end @param {number} pixels */
function spanMark(span, scale, end, pixels) {
  const from = scale.at(span.Start);
  const share = Math.max(scale.at(span.End || end) - from, 2 / pixels);
  const name = nameOf(span.State);
  const labels = [`${name} ${duration((span.End || end) - span.Start)}`, name];
  const label = labels.slice(span.End ? 0 : 1).find((text) => text.length * LETTER_PX + 12 < share * pixels);
  return h(
    "g",
    null,
    h("title", null, describe(span)),
    mark(span.State, { x: percent(from), width: percent(share), y: 4, height: 22, rx: 3 }),
    label && h("text.span-label", { x: percent(from), dx: 7, y: 19 }, label),
  );
}

/** @param {number} time @param {Scale} scale */
function restartMark(time, scale) {
  return h(
    "svg",
    { x: percent(scale.at(time)), overflow: "visible" },
    h("title", null, `Restart at ${clock(time)}`),
    h("path.restart", { d: "M-5 -2h10l-5 8zM0 4v23" }),
  );
}

/** The moments of change that have room for a label. @param {Scale} scale @param {number} pixels */
function ticksOf(scale, pixels) {
  const room = TICK_PX / pixels;
  const last = scale.times[scale.times.length - 1];
  const ticks = [scale.times[0]];
  for (const time of scale.times) {
    const before = ticks[ticks.length - 1];
    const fits = scale.at(time) - scale.at(before) >= room && scale.at(time) <= 1 - 1.8 * room;
    if (fits && clock(time) !== clock(before)) ticks.push(time);
  }
  return [...ticks, last];
}

/** @param {Scale} scale @param {number[]} ticks @param {number} now @param {number} pixels */
function axis(scale, ticks, now, pixels) {
  const labels = ticks.map((time, at) =>
    h(
      "text",
      { x: percent(scale.at(time)), y: 14, "text-anchor": at === ticks.length - 1 ? "end" : "start" },
      time === now ? "now" : clock(time),
    ),
  );
  const isClear = (/** @type {number} */ place) =>
    ticks.every((time) => Math.abs(scale.at(time) + 25 / pixels - place) * pixels > TICK_PX);
  const cuts = scale.cuts.map(
    ({ at, length }) =>
      isClear(at) && h("text", { x: percent(at), y: 14, "text-anchor": "middle" }, `⋯ ${duration(length)} ⋯`),
  );
  return h("svg.axis", { "aria-hidden": true }, labels, cuts);
}

/** @param {Api.Span[]} spans At least one. @param {Api.Moment[]} moments @param {number} now */
export function timelineChart(spans, moments, now) {
  const lanes = lanesOf(spans, moments);
  const known = [
    ...spans.flatMap((span) => [span.Start, span.End || span.Start]),
    ...lanes.flatMap((lane) => lane.restarts),
  ];
  // The browser's clock may be behind the node's.
  const present = Math.max(now, ...spans.map((span) => span.Start + MILLISECOND));
  const scale = timeScale([...known, spans.some((span) => !span.End) ? present : known[0] + MILLISECOND]);
  const pixels = document.querySelector(".timeline .axis")?.clientWidth || innerWidth / 2;
  const ticks = ticksOf(scale, pixels);

  const rules = ticks.map((time) =>
    h("line.rule", { x1: percent(scale.at(time)), x2: percent(scale.at(time)), y1: 0, y2: "100%" }),
  );
  const cuts = scale.cuts.map(({ at }) =>
    h("svg", { x: percent(at), overflow: "visible" }, h("path.cut", { d: "M2 2l-4 9l4 8l-4 9" })),
  );
  const place = percent(scale.at(present));
  const nowRule =
    scale.times.slice(0, -1).includes(present) &&
    h("line.level", { x1: place, x2: place, y1: 0, y2: "100%" }, h("title", null, "now"));
  const rows = lanes.map((lane) => [
    h("div.lane-name", { title: lane.name }, h("span.muted", null, lane.kind), " ", lane.name),
    h(
      "svg.lane",
      { role: "img", "aria-label": lane.spans.slice(-8).map(describe).join(". ") },
      rules,
      lane.spans.map((span) => spanMark(span, scale, present, pixels)),
      cuts,
      nowRule,
      lane.restarts.map((time) => restartMark(time, scale)),
    ),
  ]);
  const states = [...new Set(lanes.flatMap((lane) => lane.spans.map((span) => span.State)))];
  return h(
    "figure.chart",
    null,
    hatching(),
    h("div.timeline", null, rows, axis(scale, ticks, present, pixels)),
    h(
      "div.legend-row",
      null,
      legend(states.map((state) => [state, nameOf(state)])),
      lanes.some((lane) => lane.restarts.length) && h("span", null, "▼ restart"),
      scale.cuts.length > 0 && h("span", null, "Long quiet stretches are cut short."),
    ),
  );
}
