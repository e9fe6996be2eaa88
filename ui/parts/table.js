/* Tables, with their filters and pages. */
import { h, withValue } from "../core/dom.js";
import { number } from "../core/format.js";
import { icon } from "./icons.js";
import { button } from "./layout.js";
import { empty } from "./states.js";

/** @import {Content} from "../core/dom.js" */
/** @import {Visit} from "../core/visit.js" */
/**
 * A heading, a cell, and classes: "wide" is left out on a phone, "number" is set right, "tight" does not wrap.
 * @template T
 * @typedef {[string, (row: T) => Content, string?] | false} Column
 */

export const PAGE_SIZE = 50;

/** @template T @param {T[]} rows @param {(row: T) => string} keyOf @param {Column<T>[]} columns */
export function table(rows, keyOf, columns) {
  const shown = columns.filter((column) => column !== false);
  const headings = shown.map(([name, , kind]) =>
    h("th", { scope: "col", class: kind }, name || h("span.unseen", null, "Actions")),
  );
  const cells = (/** @type {T} */ row) => shown.map(([, cell, kind]) => h("td", { class: kind }, cell(row)));
  return h(
    "table",
    null,
    h("thead", null, h("tr", null, headings)),
    h(
      "tbody",
      null,
      rows.map((row) => h("tr", { key: keyOf(row) }, cells(row))),
    ),
  );
}

/** @param {Visit} visit @param {string} label @param {() => void} [changed] */
export function searchBox(visit, label, changed) {
  const oninput = withValue((search) => {
    visit.setOptions({ search, page: "" });
    changed?.();
  });
  const props = { type: "search", "aria-label": label, placeholder: label, "aria-keyshortcuts": "/" };
  return h(
    "span.search",
    null,
    icon("search"),
    h("input", { ...props, value: visit.option("search"), oninput }),
  );
}

/** Buttons of which one is pressed.
 * @param {string} label @param {string} chosen @param {[string, Content][]} choices @param {(value: string) => void} choose */
export function choice(label, chosen, choices, choose) {
  return h(
    "div.choice",
    { role: "group", "aria-label": label },
    choices.map(([value, name]) =>
      button(name, () => choose(value), { key: value, "aria-pressed": value === chosen }),
    ),
  );
}

/** Counted from 0. @param {Visit} visit */
export function pageNumber(visit) {
  return Math.max(0, (parseInt(visit.option("page")) || 1) - 1);
}

/** @param {Visit} visit @param {number} total @param {() => void} [changed] */
export function pager(visit, total, changed) {
  const last = Math.max(0, Math.ceil(total / PAGE_SIZE) - 1);
  const at = pageNumber(visit);
  if (last === 0 && at === 0) return null;
  const turn = (/** @type {string} */ label, /** @type {number} */ page) => {
    const isPossible = page >= 0 && page <= last;
    const onclick = () => {
      if (!isPossible) return;
      visit.setOptions({ page: page ? page + 1 : "" });
      changed?.();
    };
    return button(label, onclick, { "aria-disabled": !isPossible });
  };
  const range = `${number(at * PAGE_SIZE + 1)}–${number(Math.min(total, (at + 1) * PAGE_SIZE))} of ${number(total)}`;
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    h("span.muted", null, at > last ? "Past the last page" : range),
    turn("Previous", Math.min(at - 1, last)),
    turn("Next", at + 1),
  );
}

export const nothingMatches = () => empty("Nothing matches", "Try fewer letters, or clear the filter.");

/** A table of rows that are all at hand, narrowed by the visit's filter and page.
 * @template T @param {Visit} visit @param {T[]} rows
 * @param {(row: T) => string} keyOf @param {(row: T) => unknown[]} wordsOf @param {Column<T>[]} columns */
export function pagedTable(visit, rows, keyOf, wordsOf, columns) {
  const search = visit.option("search").trim().toLowerCase();
  const matching = search
    ? rows.filter((row) => wordsOf(row).join(" ").toLowerCase().includes(search))
    : rows;
  if (matching.length === 0) return nothingMatches();
  const start = pageNumber(visit) * PAGE_SIZE;
  return [table(matching.slice(start, start + PAGE_SIZE), keyOf, columns), pager(visit, matching.length)];
}

/** Rows of the namespace in the address, or of all. @template {{Namespace: string}} T @param {Visit} visit @param {T[]} rows */
export function inChosenNamespace(visit, rows) {
  const chosen = visit.option("namespace").replace("*", "");
  return chosen ? rows.filter((row) => row.Namespace === chosen) : rows;
}

/** Nothing, in a cluster that uses only the default one. @param {Visit} visit @param {{Namespace: string}[]} rows */
export function namespaceChoice(visit, rows) {
  const value = visit.option("namespace").replace("*", "");
  const names = [...new Set([...rows.map((row) => row.Namespace), value])].filter(Boolean).sort();
  if (names.every((name) => name === "default") && !value) return null;
  const onchange = withValue((namespace) => visit.setOptions({ namespace, page: "" }));
  return h(
    "select",
    { "aria-label": "Namespace", value, onchange },
    h("option", { value: "" }, "All namespaces"),
    names.map((name) => h("option", { key: name, value: name }, name)),
  );
}

/** @template {{Namespace: string}} T @param {T[]} rows @returns {Column<T>} */
export function namespaceColumn(rows) {
  return rows.some((row) => row.Namespace !== "default") && ["Namespace", (row) => row.Namespace, "wide"];
}

/** A card that is one list. @param {Content} filters @param {Content} content */
export function listCard(filters, content) {
  return h("section.card", null, filters && h("div.filters", null, filters), content);
}
