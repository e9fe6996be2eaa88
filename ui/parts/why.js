/* The answer of `muster why`, and its timeline as a list. */
import { to } from "../core/addresses.js";
import { get, path } from "../core/api.js";
import { h } from "../core/dom.js";
import { MILLISECOND, clock, date, duration, number, shortId } from "../core/format.js";
import { icon } from "./icons.js";
import { button, card, code, link, muted } from "./layout.js";
import { empty, part } from "./states.js";

/** @import {Resource, Visit} from "../core/visit.js" */

const LATEST_SHOWN = 12;

/** @param {string} severity */
const toneOf = (severity) => (severity === "problem" ? "bad" : severity === "note" ? "note" : "good");

/** @param {string} kind @param {string} id @param {string} [namespace] @returns {Promise<Api.Account>} */
export function readAccount(kind, id, namespace) {
  return get(path`/v1/why/${kind}/${id}`, { namespace, utc_offset: -60 * new Date().getTimezoneOffset() });
}

/** @param {string} id @param {string} [own] The allocation that the page is about. */
export function allocationLink(id, own) {
  return Boolean(id) && id !== own && h("a.id", { href: to.allocation(id) }, shortId(id));
}

/** @param {Api.Account} account @param {string} [own] */
function answer(account, own) {
  // After the first, a finding that is "ok" is a plain fact, which a tick would seem to praise.
  const findings = account.Findings.map(({ Severity, Text, AllocID }, at) =>
    h(
      "li",
      { class: at > 0 && Severity === "ok" ? "idle" : toneOf(Severity) },
      icon(at > 0 && Severity === "ok" ? "dot" : toneOf(Severity)),
      h(
        "p",
        null,
        Severity === "problem" && h("span.unseen", null, "Problem: "),
        Text,
        " ",
        AllocID && AllocID !== own && link(to.allocation(AllocID), "See the allocation"),
      ),
    ),
  );
  const advice = account.Advice?.map(({ Setting, Current, Suggested, Text }) =>
    h(
      "li.advice",
      null,
      icon("advice"),
      h("p", null, Text, " ", Suggested && code(Setting, ": ", Current && [Current, " → "], Suggested)),
    ),
  );
  return h(
    "section.card.why",
    { key: "why", class: toneOf(account.Severity), "aria-label": "Why" },
    h("h2", null, "Why"),
    h("ul", null, findings, advice),
  );
}

/** @param {Resource<Api.Account>} account @param {string} [own] */
export function whyCard(account, own) {
  return account.value
    ? answer(account.value, own)
    : card(
        "Why",
        {},
        part(account, () => null),
      );
}

/** @param {Api.Change[] | null} changes */
function changeList(changes) {
  return changes?.map(({ Field, Old, New }) =>
    h(
      "span.change",
      null,
      `${Field}: `,
      h("del", null, Old || "nothing"),
      " → ",
      h("ins", null, New || "nothing"),
    ),
  );
}

/** @param {Api.Moment} moment */
function subjectOf({ Source, Task, Check, Service }) {
  return { task: Task, check: Check, registry: Service }[Source];
}

/** @param {Api.Moment} moment @param {Api.Moment | undefined} before @param {boolean} isFirst @param {string} [own] */
function momentRows(moment, before, isFirst, own) {
  const day = date(moment.Time);
  const milliseconds = String(Math.floor(moment.Time / MILLISECOND) % 1000).padStart(3, "0");
  return [
    (isFirst || day !== date(before?.Time ?? 0)) && h("li.day", null, day),
    h(
      "li.moment",
      { class: moment.Severity },
      h("time", null, clock(moment.Time), muted(`.${milliseconds}`)),
      h("span.gap", null, before && `+${duration(moment.Time - before.Time)}`),
      h("span.source", null, muted(moment.Source), " ", subjectOf(moment)),
      h(
        "span.what",
        null,
        allocationLink(moment.AllocID, own),
        moment.Severity === "problem" && icon("bad"),
        moment.Text,
        changeList(moment.Changes),
      ),
    ),
  ];
}

/** @param {Api.Account} account @param {number} from @param {string} [own] */
export function moments({ Timeline, Trimmed }, from, own) {
  if (!Timeline?.length)
    return empty("Nothing has happened yet", "Decisions and events appear here as they come.");
  return [
    h(
      "ol.moments",
      null,
      Timeline.slice(from).map((moment, at) => momentRows(moment, Timeline[from + at - 1], at === 0, own)),
    ),
    Trimmed?.map((text) => h("p.footnote", null, text)),
  ];
}

/** The latest, and all on request. @param {Visit} visit @param {Resource<Api.Account>} account @param {string} [own] */
export function eventsCard(visit, account, own) {
  const count = account.value?.Timeline?.length ?? 0;
  const showsAll = visit.option("events") === "all";
  const toggle = () => visit.setOptions({ events: showsAll ? "" : "all" });
  const label = showsAll ? "Show only the latest" : `Show all ${number(count)}`;
  return card(
    "Events",
    { actions: count > LATEST_SHOWN && button(label, toggle, { key: "all", class: "small" }) },
    part(account, (value) => moments(value, showsAll ? 0 : Math.max(0, count - LATEST_SHOWN), own)),
  );
}
