/* What surrounds every page: the sections, whether it is live, the theme and the token. */
import { to } from "../core/addresses.js";
import { h, instead } from "../core/dom.js";
import { session } from "../core/session.js";
import { isDark, switchTheme } from "../core/theme.js";
import { icon } from "./icons.js";

/** @import {Content} from "../core/dom.js" */
/** @import {Visit} from "../core/visit.js" */

/** @type {[string, string, RegExp][]} */
const SECTIONS = [
  ["Jobs", to.jobs, /^\/ui\/(jobs|$)/],
  ["Allocations", to.allocations, /^\/ui\/allocations/],
  ["Nodes", to.nodes, /^\/ui\/(clients|nodes)/],
  ["Services", to.services, /^\/ui\/services/],
  ["KV", to.kv(""), /^\/ui\/kv/],
  ["Variables", to.variables, /^\/ui\/variables/],
];

/** @param {Visit} visit */
function liveness(visit) {
  if (visit.isOutOfDate) return h("span.liveness.warn", null, "Out of date");
  if (visit.stream === "live") return h("span.liveness.good", { title: "It updates by itself." }, "Live");
  const title = "The agent refused to send events. Load the page again to see changes.";
  return visit.stream === "refused" && visit.hasRead && h("span.liveness.idle", { title }, "Not live");
}

function clusterLabel() {
  const { Text, BackgroundColor, TextColor } = session.settings.Label;
  return (
    Text &&
    h("span.cluster-label", { style: { "background-color": BackgroundColor, color: TextColor } }, Text)
  );
}

/** @param {Visit} visit */
function tools(visit) {
  const themeLabel = isDark() ? "Use the light theme" : "Use the dark theme";
  const onclick = () => {
    switchTheme();
    visit.redraw();
  };
  const holder = session.token ? session.token.Name || "Token" : "Sign in";
  return h(
    "div.tools",
    null,
    liveness(visit),
    h(
      "button.quiet",
      { type: "button", "aria-label": themeLabel, title: themeLabel, onclick },
      icon(isDark() ? "sun" : "moon"),
    ),
    session.settings.HasACLs &&
      h("a.button.quiet", { href: to.token }, icon("key"), h("span.clipped", null, holder)),
  );
}

/** @param {Visit} visit @param {Content} content */
export function frame(visit, content) {
  const here = visit.address.pathname;
  const skip = instead(() => document.querySelector("main")?.focus());
  return [
    h("a.skip", { href: "#main", onclick: skip }, "Skip to the content"),
    h(
      "header.top",
      null,
      h(
        "div.top-row",
        null,
        h(
          "a.brand",
          { href: to.jobs },
          h("img", { src: import.meta.resolve("../icon.svg"), alt: "" }),
          "muster",
        ),
        clusterLabel(),
        h(
          "nav.sections",
          { "aria-label": "Sections" },
          SECTIONS.map(([name, href, within]) =>
            h("a", { href, "aria-current": within.test(here) ? "page" : null }, name),
          ),
        ),
        tools(visit),
      ),
    ),
    visit.isOutOfDate &&
      h(
        "p.outage",
        { role: "alert" },
        icon("warn"),
        "The agent cannot be reached, so this page is out of date. It will catch up by itself.",
      ),
    h("main", { key: here, id: "main", tabindex: -1, "aria-busy": visit.isLoading }, content),
  ];
}
