/* A scale of time that shortens long quiet stretches, so that a start of seconds shows beside a run of days. */
import { MINUTE, sum } from "../core/format.js";

/* A stretch is drawn in full if it is no longer than this, or than all shorter ones together. */
const NEVER_SHORTENED = MINUTE;

/**
 * @param {number[]} moments When anything changed. At least two differ.
 * @returns {{at: (time: number) => number, times: number[], cuts: {at: number, length: number}[]}} Places are from 0 to 1.
 */
export function timeScale(moments) {
  const times = [...new Set(moments)].sort((a, b) => a - b);
  const stretches = times.slice(1).map((end, at) => ({ length: end - times[at], drawn: 0 }));
  let shorter = 0;
  for (const stretch of stretches.toSorted((a, b) => a.length - b.length)) {
    stretch.drawn = Math.min(stretch.length, Math.max(NEVER_SHORTENED, shorter));
    shorter += stretch.drawn;
  }

  const whole = sum(stretches.map((stretch) => stretch.drawn));
  const places = [0];
  for (const { drawn } of stretches) places.push(places[places.length - 1] + drawn / whole);
  const placeOf = new Map(times.map((time, at) => [time, places[at]]));
  return {
    times,
    at: (time) => placeOf.get(time) ?? 0,
    cuts: stretches.flatMap(({ length, drawn }, at) =>
      drawn < length ? [{ at: (places[at] + places[at + 1]) / 2, length }] : [],
    ),
  };
}
