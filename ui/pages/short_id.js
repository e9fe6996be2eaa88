/* The command line prints the starts of IDs, so an address may have one. It leads on to the whole one. */
import { go } from "../core/addresses.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { code, link } from "../parts/layout.js";
import { lonePanel, whole } from "../parts/states.js";

/** @import {Page, Visit} from "../core/visit.js" */

/** @param {Visit} visit @param {import("../routes.js").Target} target @returns {Page} */
export function shortIdPage(visit, { id }) {
  const { pathname, search } = visit.address;
  const noun = pathname.startsWith("/ui/allocations") ? "allocation" : "node";
  const addressOf = (/** @type {string} */ wholeId) =>
    pathname.split("/").with(3, wholeId).join("/") + search;
  const matches = visit.once(async () => {
    /** @type {{ID: string, Name: string}[]} */
    const found = await get(`/v1/${noun}s`, { prefix: id, namespace: "*", per_page: 10 });
    if (found.length === 1 && !visit.signal.aborted) {
      history.replaceState(null, "", addressOf(found[0].ID));
      go(addressOf(found[0].ID));
    }
    return found;
  });
  return {
    title: () => id,
    view: () =>
      whole(matches, `${noun} ${id}`, (found) =>
        lonePanel(
          found.length ? `Several ${noun}s start with ${id}` : `No ${noun} starts with ${id}`,
          found.map(({ ID, Name }) => h("p", null, link(addressOf(ID), Name), " ", code(ID))),
        ),
      ),
  };
}
