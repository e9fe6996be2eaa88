/* Keeps a stream of lines open: across restarts of the agent, but not while the tab is hidden, since a
 * browser has only six connections to a host for all its tabs. */
import { ApiError, call } from "./api.js";

/**
 * @typedef {object} Listener
 * @property {() => void} [opened] Each time. Whatever happened while it was closed has been missed.
 * @property {(line: string) => void} line Heartbeats are left out.
 * @property {(error: ApiError) => void} [failed] It is tried again if the error `isPassing`.
 */

/* Every stream sends something more often than this, so silence means a dead connection. */
const SILENCE_MS = 25_000;
const RETRY_FIRST_MS = 250;
const RETRY_MAX_MS = 5_000;

/** @param {number} ms @param {AbortSignal} signal */
export function sleep(ms, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve(null);
    };
    const timer = setTimeout(wake, ms);
    signal.addEventListener("abort", wake);
  });
}

/** @param {string} target @param {AbortSignal} signal @param {Listener} listener */
async function readOnce(target, signal, listener) {
  const silence = new AbortController();
  let watchdog = setTimeout(() => silence.abort(), SILENCE_MS);
  try {
    const response = await call("GET", target, { signal: AbortSignal.any([signal, silence.signal]) });
    listener.opened?.();
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = ""; ;) {
      const piece = await reader?.read().catch(() => null);
      if (!piece) throw new ApiError(0, "The connection to the agent was lost.");
      if (piece.done) return;
      clearTimeout(watchdog);
      watchdog = setTimeout(() => silence.abort(), SILENCE_MS);
      const lines = piece.value.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? "";
      for (const line of lines) if (line && line !== "{}") listener.line(line);
    }
  } finally {
    clearTimeout(watchdog);
  }
}

/** @param {string} target @param {AbortSignal} signal @param {Listener} listener */
async function readUntilAborted(target, signal, listener) {
  for (let delay = RETRY_FIRST_MS; !signal.aborted; delay = Math.min(delay * 2, RETRY_MAX_MS)) {
    const began = performance.now();
    try {
      await readOnce(target, signal, listener);
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof ApiError)) throw error;
      listener.failed?.(error);
      if (!error.isPassing) return;
    }
    if (performance.now() - began > RETRY_MAX_MS) delay = RETRY_FIRST_MS;
    await sleep(delay, signal);
  }
}

/** @param {string} target With its query. @param {AbortSignal} signal Ends it. @param {Listener} listener */
export function follow(target, signal, listener) {
  let whileVisible = new AbortController();
  const adjust = () => {
    whileVisible.abort();
    whileVisible = new AbortController();
    if (!document.hidden) readUntilAborted(target, AbortSignal.any([signal, whileVisible.signal]), listener);
  };
  document.addEventListener("visibilitychange", adjust, { signal });
  adjust();
}
