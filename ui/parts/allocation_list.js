/* The allocations of a job, a node or the cluster. The server filters and counts, and sends one page. */
import { to } from "../core/addresses.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { number, sum } from "../core/format.js";
import { link, muted, when } from "./layout.js";
import { allocationBadges } from "./status.js";
import {
  PAGE_SIZE,
  choice,
  namespaceColumn,
  nothingMatches,
  pageNumber,
  pager,
  searchBox,
  table,
} from "./table.js";
import { allocationLink } from "./why.js";

/** @import {Content} from "../core/dom.js" */
/** @import {Visit} from "../core/visit.js" */
/** @typedef {{namespace: string, job?: string, node?: string}} Scope */

const STATUSES = ["running", "pending", "failed", "lost", "unknown", "complete"];

/** @param {Api.AllocationStub} allocation */
function latestEvent(allocation) {
  const events = Object.values(allocation.TaskStates ?? {}).flatMap((task) => task.Events ?? []);
  const latest = events.sort((a, b) => a.Time - b.Time).at(-1);
  return (
    latest && h("span.one-line.muted", { title: latest.DisplayMessage }, latest.DisplayMessage || latest.Type)
  );
}

/** @param {Api.AllocationStub[]} rows @param {Scope} scope */
function allocationTable(rows, scope) {
  return table(rows, (row) => row.ID, [
    ["ID", (row) => allocationLink(row.ID), "tight"],
    !scope.job && ["Job", (row) => link(to.job(row.JobID, row.Namespace), row.JobID)],
    ["Group", (row) => row.TaskGroup + row.Name.slice(row.Name.lastIndexOf("[")), scope.job ? "" : "wide"],
    !scope.job && namespaceColumn(rows),
    ["Status", (row) => h("span.tags", null, allocationBadges(row))],
    !scope.node && ["Node", (row) => link(to.node(row.NodeID), row.NodeName), "wide"],
    ["Version", (row) => row.JobVersion, "wide number"],
    [
      "Restarts",
      (row) => sum(Object.values(row.TaskStates ?? {}).map((task) => task.Restarts)) || muted(0),
      "wide number",
    ],
    ["Latest event", latestEvent, "wide"],
    ["Created", (row) => when(row.CreateTime), "wide tight"],
  ]);
}

/** @param {Visit} visit @param {Scope} scope */
export function allocationList(visit, scope) {
  /** @type {import("../core/visit.js").Resource<Api.AllocationPage>} */
  const resource = visit.live(() =>
    get("/v1/allocations/page", {
      ...scope,
      status: visit.option("status"),
      search: visit.option("search").trim(),
      offset: pageNumber(visit) * PAGE_SIZE,
      per_page: PAGE_SIZE,
    }),
  );
  const changed = () => resource.refreshNow();

  /** @param {Api.Dict<number>} counts */
  function statusChoice(counts) {
    const chosen = visit.option("status");
    const present = STATUSES.filter((status) => counts[status] > 0 || status === chosen);
    /** @type {[string, Content][]} */
    const choices = ["", ...present].map((status) => [
      status,
      [status || "all", " ", muted(number(status ? counts[status] : sum(Object.values(counts))))],
    ]);
    return choice("Status", chosen, choices, (status) => {
      visit.setOptions({ status, page: "" });
      changed();
    });
  }

  /** @param {Api.AllocationPage} page @param {Content} whenNone */
  function view(page, whenNone) {
    if (sum(Object.values(page.Counts)) === 0) return whenNone;
    return [
      h(
        "div.filters",
        null,
        searchBox(visit, "Filter by ID, name or node", changed),
        statusChoice(page.Counts),
      ),
      page.Matching ? allocationTable(page.Allocations, scope) : nothingMatches(),
      pager(visit, page.Matching, changed),
    ];
  }

  return { resource, view };
}
