/* A service's registration writes over time, by reason. A sound service has a few bars and then none. */
import { h } from "../core/dom.js";
import {
  DAY,
  HOUR,
  MINUTE,
  SECOND,
  clock,
  dateAndClock,
  duration,
  now,
  number,
  plural,
  sum,
} from "../core/format.js";
import { hatching, legend, mark, percent, plot } from "./marks.js";

const BARS = 48;
const STEPS = [SECOND, 5 * SECOND, 15 * SECOND, MINUTE, 5 * MINUTE, 30 * MINUTE, HOUR, 6 * HOUR, DAY];
const REASONS = ["new", "changed", "withdrawn", "repair"];

/** @param {Api.Write[]} writes */
export const countOf = (writes) => sum(writes.map((write) => 1 + write.Skipped));

/** @param {Api.Write[]} writes @param {string} reason */
const countFor = (writes, reason) => countOf(writes.filter((write) => write.Reason === reason));

/** @param {Api.Write[]} writes @param {number} at @param {number} top @param {string} time */
function bar(writes, at, top, time) {
  let below = 0;
  const counts = REASONS.map((reason) => ({ reason, count: countFor(writes, reason) })).filter(
    ({ count }) => count,
  );
  const pieces = counts.map(({ reason, count }) => {
    below += count;
    return mark(reason, {
      x: percent((at + 0.12) / BARS),
      width: percent(0.76 / BARS),
      y: percent(1 - below / top),
      height: percent(count / top),
    });
  });
  return h(
    "g",
    null,
    h("title", null, `${time}: ${counts.map(({ reason, count }) => `${count} ${reason}`).join(", ")}`),
    pieces,
  );
}

/** @param {Api.Write[]} writes Oldest first, and at least one. */
export function writesChart(writes) {
  const latest = Math.max(now(), writes[writes.length - 1].Time);
  const least = (latest - writes[0].Time) / (BARS - 1);
  const step = STEPS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
  const start = (Math.floor(latest / step) + 1 - BARS) * step;
  const buckets = Array.from({ length: BARS }, () => /** @type {Api.Write[]} */ ([]));
  for (const write of writes)
    buckets[Math.min(BARS - 1, Math.max(0, Math.floor((write.Time - start) / step)))].push(write);

  const top = 2 * Math.ceil(Math.max(4, ...buckets.map(countOf)) / 2);
  const label = step * BARS > DAY / 2 ? dateAndClock : clock;
  const description = `${plural(countOf(writes), "registration write")} since ${dateAndClock(writes[0].Time)}`;
  return h(
    "figure.chart",
    null,
    hatching(),
    h("figcaption.muted", null, `Writes in each ${duration(step)}`),
    plot(
      [number(top), "0"],
      [label(start), "now"],
      description,
      buckets.map((bucket, at) => bucket.length > 0 && bar(bucket, at, top, label(start + at * step))),
    ),
    legend(REASONS.map((reason) => [reason, `${reason} ${number(countFor(writes, reason))}`])),
  );
}
