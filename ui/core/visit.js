/* One stay at an address: what it has loaded, and the one event stream that keeps that fresh.
 *
 * An event is only a sign to read again. So there is no second copy of the server's logic here, a lost
 * connection needs no replay, and a page on which nothing happens asks for nothing. */
import { go } from "./addresses.js";
import { asApiError, queryText } from "./api.js";
import { follow, sleep } from "./stream.js";

/** @import {ApiError, Query} from "./api.js" */
/** @import {Content} from "./dom.js" */
/** @typedef {{title: () => string, view: () => Content}} Page */

const REST_MIN_MS = 250;
/* After a read it rests this many times as long, so that no page can keep a busy server busier. */
const REST_FACTOR = 4;
const REST_MAX_MS = 10_000;
const RETRY_MS = 3_000;
/* A proxy that buffers may never pass on the stream's start. */
const STREAM_WAIT_MS = 300;

/** Something that is read from the agent, and read again on request. @template T */
export class Resource {
  /** Undefined until it has been read. It outlasts an error that may pass, and any while it is edited.
   * @type {T | undefined} */
  value;
  /** @type {ApiError | undefined} */
  error;
  #visit;
  #read;
  #isWanted = false;
  #isBusy = false;
  #rest = new AbortController();

  /** @param {Visit} visit @param {() => Promise<T>} read */
  constructor(visit, read) {
    this.#visit = visit;
    this.#read = read;
  }

  get isSettled() {
    return this.value !== undefined || this.error !== undefined;
  }

  /** For what the user has just asked: it does not wait for the end of a rest. */
  refreshNow() {
    this.#rest.abort();
    this.refresh();
  }

  async refresh() {
    this.#isWanted = true;
    if (this.#isBusy) return;
    this.#isBusy = true;
    while (this.#isWanted && !this.#visit.signal.aborted) {
      this.#isWanted = false;
      this.#rest = new AbortController();
      const rest = await this.#readOnce();
      this.#visit.redraw();
      if (!this.#rest.signal.aborted) await sleep(rest, this.#rest.signal);
    }
    this.#isBusy = false;
  }

  /** Gives how long to rest. */
  async #readOnce() {
    const began = performance.now();
    try {
      this.value = await this.#read();
      this.error = undefined;
      return Math.min(Math.max(REST_MIN_MS, REST_FACTOR * (performance.now() - began)), REST_MAX_MS);
    } catch (thrown) {
      this.error = asApiError(thrown);
      if (!this.error.isPassing && !this.#visit.hasUnsavedText()) this.value = undefined;
      if (this.error.isPassing && !document.hidden) this.#isWanted = true;
      return this.error.isPassing ? RETRY_MS : REST_MIN_MS;
    }
  }
}

export class Visit {
  /** @type {"none" | "opening" | "live" | "lost" | "refused"} */
  stream = "none";
  /** Whether leaving would lose something that was typed. */
  hasUnsavedText = () => false;
  /** @type {Resource<unknown>[]} */
  #resources = [];
  /** @type {Resource<unknown>[]} */
  #live = [];
  #watching = new AbortController();
  #ending = new AbortController();
  signal = this.#ending.signal;

  /** @param {URL} address @param {() => void} redraw */
  constructor(address, redraw) {
    this.address = address;
    this.redraw = redraw;
  }

  end() {
    this.#ending.abort();
  }

  /** For the end of something slow: whoever has left meanwhile stays where they are. @param {string} address */
  leadOn(address) {
    if (!this.signal.aborted) go(address);
  }

  get isLoading() {
    return this.#resources.some((resource) => !resource.isSettled);
  }

  get hasRead() {
    return this.#live.some((resource) => resource.value !== undefined);
  }

  get isOutOfDate() {
    return (
      this.stream === "lost" || this.#live.some((each) => each.value !== undefined && each.error?.isPassing)
    );
  }

  /** @param {string} name */
  option(name) {
    return this.address.searchParams.get(name) ?? "";
  }

  /** Filters and pages live in the address, so that a link shows the same. @param {Query} options */
  setOptions(options) {
    this.address.search = queryText({ ...Object.fromEntries(this.address.searchParams), ...options });
    history.replaceState(null, "", this.address);
    this.redraw();
  }

  /** Reads it once. @template T @param {() => Promise<T>} read */
  once(read) {
    const resource = new Resource(this, read);
    this.#resources.push(resource);
    resource.refresh();
    return resource;
  }

  /** Reads it whenever what the visit watches has changed. @template T @param {() => Promise<T>} read */
  live(read) {
    const resource = new Resource(this, read);
    this.#resources.push(resource);
    this.#live.push(resource);
    return resource;
  }

  refreshNow() {
    for (const resource of this.#live) resource.refreshNow();
  }

  /** Replaces what it watched before. The first reads wait for the stream, so that no change falls between.
   * @param {string} namespace @param {string[]} topics */
  watch(namespace, topics) {
    const readNow = () => {
      clearTimeout(impatience);
      this.refreshNow();
    };
    const impatience = setTimeout(readNow, STREAM_WAIT_MS);
    const query = { namespace, topic: topics, index: Number.MAX_SAFE_INTEGER, payload: false };
    this.#watching.abort();
    this.#watching = new AbortController();
    this.stream = "opening";
    follow(`/v1/event/stream${queryText(query)}`, AbortSignal.any([this.signal, this.#watching.signal]), {
      opened: () => {
        this.stream = "live";
        readNow();
      },
      line: () => this.#live.forEach((resource) => resource.refresh()),
      failed: (error) => {
        this.stream = error.isPassing ? "lost" : "refused";
        if (!error.isPassing) readNow();
        this.redraw();
      },
    });
  }
}
