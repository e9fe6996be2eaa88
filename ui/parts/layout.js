/* The pieces that pages are laid out with. */
import { h } from "../core/dom.js";
import { ago, dateAndClock } from "../core/format.js";

/** @import {Content, Props} from "../core/dom.js" */

/** @param {string} href @param {Content[]} content */
export const link = (href, ...content) => h("a", { href }, ...content);

/** @param {Content[]} content */
export const muted = (...content) => h("span.muted", null, ...content);

/** @param {Content[]} content */
export const code = (...content) => h("code", null, ...content);

/** @param {number} time */
export const when = (time) => h("time", { title: dateAndClock(time) }, ago(time));

/** @param {string[] | null} names */
export const tags = (names) =>
  h(
    "span.tags",
    null,
    names?.map((name) => h("span.tag", null, name)),
  );

/** @param {Content[]} items Those that are empty are left out. */
export const commas = (items) =>
  h(
    "span.commas",
    null,
    items.map((item) => item && h("span", null, item)),
  );

/** @param {Content} label @param {() => unknown} onclick @param {Props} [props] */
export function button(label, onclick, props) {
  return h(
    "button",
    { type: "button", key: typeof label === "string" ? label : null, onclick, ...props },
    label,
  );
}

/** @param {string} label @param {Content} control @param {Content} [hint] */
export function field(label, control, hint) {
  return h(
    "label.field",
    null,
    h("span.field-name", null, label),
    control,
    hint && h("span.hint", null, hint),
  );
}

/** @param {([string, Content] | false | null | "")[]} pairs Those without a value are left out. */
export function facts(pairs) {
  return h(
    "dl.facts",
    null,
    pairs.map(
      (pair) => pair && Boolean(pair[1]) && h("div", null, h("dt", null, pair[0]), h("dd", null, pair[1])),
    ),
  );
}

/** @param {{title: string, trail?: [string, string][], status?: Content, about?: Content, actions?: Content}} parts */
export function pageHead({ title, trail, status, about, actions }) {
  return h(
    "header.page-head",
    null,
    trail &&
      h(
        "nav.trail",
        { "aria-label": "Breadcrumb" },
        trail.map(([name, href]) => h("span", null, link(href, name))),
      ),
    h(
      "div.title-row",
      null,
      h("div.title", null, h("h1", null, title), status),
      h("div.actions", null, actions),
    ),
    about,
  );
}

/** @param {string} label @param {string} chosen @param {[string, string][]} choices Names and addresses. */
export function tabs(label, chosen, choices) {
  return h(
    "nav.tabs",
    { "aria-label": label },
    choices.map(([name, href]) => h("a", { href, "aria-current": name === chosen ? "page" : null }, name)),
  );
}

/** @param {string} title @param {{beside?: Content, actions?: Content}} head @param {Content[]} content */
export function card(title, { beside, actions }, ...content) {
  return h(
    "section.card",
    { key: title, "aria-label": title },
    h(
      "header.card-head",
      null,
      h("div.title", null, h("h2", null, title), beside),
      h("div.actions", null, actions),
    ),
    ...content,
  );
}

/** @param {Content[]} content */
export const padded = (...content) => h("div.padded", null, ...content);
