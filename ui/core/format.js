/* Times, sizes and counts as people read them. Times come in nanoseconds, and are shown in the browser's zone. */

export const MILLISECOND = 1e6;
export const SECOND = 1e9;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const MEBIBYTE = 2 ** 20;

const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const DATE = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium" });
const NUMBER = new Intl.NumberFormat("en-GB", { maximumFractionDigits: 1 });

export const now = () => Date.now() * MILLISECOND;

/** 0 for none, which the API may also write as the year 1. @param {string | null | undefined} text RFC 3339 */
export const timeOf = (text) => Math.max(0, Date.parse(text ?? "") * MILLISECOND || 0);

/** @param {number} time */
export const clock = (time) => CLOCK.format(time / MILLISECOND);

/** @param {number} time */
export const date = (time) => DATE.format(time / MILLISECOND);

/** @param {number} time */
export const dateAndClock = (time) => `${date(time)}, ${clock(time)}`;

/** @param {number} value */
export const number = (value) => NUMBER.format(value);

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} id */
export const shortId = (id) => id.slice(0, 8);

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {string} host @param {number} port */
export const hostAndPort = (host, port) =>
  (host.includes(":") ? `[${host}]` : host) + (port ? `:${port}` : "");

/** @param {number} length */
export function duration(length) {
  if (length < SECOND) return `${Math.floor(length / MILLISECOND)} ms`;
  if (length < MINUTE) return `${number(length / SECOND)} s`;
  if (length < HOUR) return `${number(length / MINUTE)} min`;
  return length < DAY ? `${number(length / HOUR)} h` : `${number(length / DAY)} d`;
}

/** @param {number} time */
export function ago(time) {
  const age = now() - time;
  const unit = [DAY, HOUR, MINUTE, SECOND].find((each) => age >= each);
  return unit ? `${duration(Math.floor(age / unit) * unit)} ago` : "just now";
}

/** @param {number} count */
export function bytes(count) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), units.length - 1);
  return `${number(count / 1024 ** power)} ${units[power]}`;
}

/** @param {number} count */
export const mebibytes = (count) => bytes(count * MEBIBYTE);

/** @param {number} count */
export const megahertz = (count) => (count < 10_000 ? `${number(count)} MHz` : `${number(count / 1000)} GHz`);
