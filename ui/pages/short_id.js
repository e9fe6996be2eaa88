/* The command line prints the starts of IDs, so an address may have one. It leads on to the whole one. */
import { go } from "../core/addresses.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { pageHead } from "../parts/layout.js";
import { notFound, whole } from "../parts/states.js";
import { badge } from "../parts/status.js";
import { listCard, table } from "../parts/table.js";

/** @import {Page, Visit} from "../core/visit.js" */
/** @typedef {{ID: string, Name: string, Status?: string, ClientStatus?: string}} Match */

const SHOWN_MAX = 20;

/** @param {Visit} visit @param {import("../routes.js").Target} target @returns {Page} */
export function shortIdPage(visit, { id }) {
  const { pathname, search } = visit.address;
  const noun = pathname.startsWith("/ui/allocations") ? "allocation" : "node";
  const addressOf = (/** @type {string} */ wholeId) =>
    pathname.split("/").with(3, wholeId).join("/") + search;
  const matches = visit.once(async () => {
    /** @type {Match[]} */
    const found = await get(`/v1/${noun}s`, { prefix: id, namespace: "*", per_page: SHOWN_MAX + 1 });
    if (found.length === 1 && !visit.signal.aborted) {
      history.replaceState(null, "", addressOf(found[0].ID));
      go(addressOf(found[0].ID));
    }
    return found;
  });

  /** @param {Match[]} found */
  function view(found) {
    if (found.length === 0) return notFound(`${noun} ${id}`);
    if (found.length === 1) return null; // It is on its way there.
    const rows = table(found.slice(0, SHOWN_MAX), (each) => each.ID, [
      [
        "ID",
        (each) => h("a.id", { href: addressOf(each.ID) }, each.ID.slice(0, Math.max(8, id.length + 4))),
        "tight",
      ],
      ["Name", (each) => each.Name],
      ["Status", (each) => badge(each.ClientStatus ?? each.Status ?? ""), "tight"],
    ]);
    const more = found.length > SHOWN_MAX && h("p.footnote", null, "There are more. Give more of the ID.");
    return [pageHead({ title: `Several ${noun}s start with ${id}` }), listCard(null, [rows, more])];
  }

  return { title: () => id, view: () => whole(matches, `${noun} ${id}`, view) };
}
