/* What is shown when there is nothing, not yet anything, or an error. */
import { to } from "../core/addresses.js";
import { h } from "../core/dom.js";
import { session } from "../core/session.js";
import { icon } from "./icons.js";
import { link } from "./layout.js";
import { signInForm } from "./sign_in.js";

/** @import {ApiError} from "../core/api.js" */
/** @import {Content} from "../core/dom.js" */
/** @import {Page, Resource} from "../core/visit.js" */

/** @param {string} title @param {Content} text @param {Content} [actions] */
export function empty(title, text, actions) {
  return h(
    "div.empty",
    null,
    h("p.empty-title", null, title),
    h("p", null, text),
    actions && h("div.actions", null, actions),
  );
}

/** @param {"bad" | "warn" | "note"} kind @param {Content[]} content */
export function notice(kind, ...content) {
  return h(
    "div.notice",
    { class: kind, role: kind === "bad" ? "alert" : null },
    icon(kind),
    h("div", null, ...content),
  );
}

/** @param {string} title @param {Content[]} content */
export function lonePanel(title, ...content) {
  return h("section.card.lone", null, h("h1", null, title), ...content);
}

/** @param {string} what */
export function notFound(what) {
  const section = location.pathname.split("/").slice(0, 3).join("/");
  return lonePanel(
    `Cannot find ${what}`,
    h("p", null, "It may have been deleted or collected as garbage, or be in another namespace."),
    h("p", null, link(section, "Go to the list")),
  );
}

/** @param {ApiError} error @param {string} what */
function failedPage(error, what) {
  if (error.status === 403 && !session.token) return lonePanel("Sign in", signInForm());
  if (error.status === 403 && /ACL token (not found|expired)/.test(error.message))
    return lonePanel(
      "Sign in again",
      notice("warn", "Your token has expired or been deleted."),
      signInForm(),
    );
  if (error.status === 403) {
    const hint = ["Ask for a policy that allows it, or ", link(to.token, "use another token"), "."];
    return lonePanel(`This token may not see ${what}`, notice("bad", error.message), h("p", null, hint));
  }
  if (error.status === 404) return notFound(what);
  return lonePanel(
    `Cannot load ${what}`,
    notice("bad", error.message),
    error.isPassing && h("p", null, "Trying again…"),
  );
}

/** A page that is nothing without this resource.
 * @template T @param {Resource<T>} resource @param {string} what @param {(value: T) => Content} view */
export function whole({ value, error }, what, view) {
  if (value === undefined) return error ? failedPage(error, what) : h("p.loading", null, "Loading…");
  const loss =
    error?.status === 404 ? `Someone has deleted ${what}.` : `Cannot read ${what}: ${error?.message}.`;
  return [error && !error.isPassing && notice("warn", loss, " What you typed is still here."), view(value)];
}

/** A part that may fail alone. @template T @param {Resource<T>} resource @param {(value: T) => Content} view */
export function part(resource, view) {
  if (resource.value !== undefined) return view(resource.value);
  return resource.error
    ? h("div.padded", null, notice("warn", resource.error.message))
    : h("p.loading", null, "Loading…");
}

/** @returns {Page} */
export function unknownPage() {
  return {
    title: () => "Not found",
    view: () => lonePanel("There is no page at this address", h("p", null, link(to.jobs, "Go to the jobs"))),
  };
}
