/* Calls to the agent that served the page. */

/** @typedef {Record<string, string | number | boolean | string[] | undefined>} Query */
/** @typedef {{query?: Query, body?: object | string, signal?: AbortSignal, token?: string}} Options */

export const TOKEN_KEY = "muster.token";

export class ApiError extends Error {
  /** @param {number} status 0 when the agent did not answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether the same call may succeed later. */
  get isPassing() {
    return [0, 429, 500, 502, 503, 504].includes(this.status);
  }
}

/** @param {unknown} thrown */
export function asApiError(thrown) {
  if (thrown instanceof ApiError) return thrown;
  return new ApiError(400, thrown instanceof Error ? thrown.message : String(thrown));
}

/** A template whose values are escaped as segments. @param {TemplateStringsArray} parts @param {string[]} values */
export function path(parts, ...values) {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

/** Leaves out what is empty. @param {Query} query */
export function queryText(query) {
  const pairs = Object.entries(query).flatMap(([name, given]) =>
    [given ?? ""].flat().flatMap((value) => (value === "" ? [] : [`${name}=${encodeURIComponent(value)}`])),
  );
  return pairs.length ? `?${pairs.join("&")}` : "";
}

/** Fails with an ApiError unless the answer is a 2xx. @param {string} method @param {string} target @param {Options} options */
export async function call(method, target, { query = {}, body, signal, token } = {}) {
  const secret = token ?? localStorage.getItem(TOKEN_KEY);
  const response = await fetch(target + queryText(query), {
    method,
    signal,
    cache: "no-store",
    headers: secret ? { "X-Nomad-Token": secret } : {},
    body: typeof body === "object" ? JSON.stringify(body) : body,
  }).catch(noAnswer);
  if (response.ok) return response;
  throw new ApiError(response.status, (await response.text().catch(noAnswer)).trim() || response.statusText);
}

/** @returns {never} */
function noAnswer() {
  throw new ApiError(0, "The agent does not answer.");
}

/** @param {string} method @param {string} target @param {Options} [options] */
export async function callForText(method, target, options) {
  return (await call(method, target, options)).text().catch(noAnswer);
}

/** @template T @param {string} method @param {string} target @param {Options} [options] @returns {Promise<T>} */
export async function send(method, target, options) {
  return JSON.parse((await callForText(method, target, options)) || "null");
}

/** @template T @param {string} target @param {Query} [query] @returns {Promise<T>} */
export function get(target, query) {
  return send("GET", target, { query });
}

/** @param {string} base64 */
export function bytesOf(base64) {
  return Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
}
