/* Which page an address stands for. A page's modules are loaded when it is wanted. */
import { unknownPage, whole } from "./parts/states.js";

/** @import {Page, Visit} from "./core/visit.js" */
/** @typedef {{id: string, namespace: string, task: string}} Target What an address names. */

const ID = "(?<id>[^/]+)";
const NAME = "(?<id>[^/@]+)(?:@(?<namespace>[^/]+))?";

/** The first that fits wins. @type {[string, () => Promise<(visit: Visit, target: Target) => Page>][]} */
const ROUTES = [
  ["(?:jobs)?", async () => (await import("./pages/jobs.js")).jobsPage],
  ["jobs/run", async () => (await import("./pages/job_editor.js")).newJobPage],
  [`jobs/${NAME}/definition`, async () => (await import("./pages/job_editor.js")).editJobPage],
  [
    `jobs/${NAME}/(?:versions|deployments)`,
    async () => (await import("./pages/job_versions.js")).jobVersionsPage,
  ],
  [
    `jobs/${NAME}/(?:timeline|evaluations)`,
    async () => (await import("./pages/job_timeline.js")).jobTimelinePage,
  ],
  [`jobs/${NAME}(?:/.*)?`, async () => (await import("./pages/job.js")).jobPage],
  [
    "(?:allocations|clients|nodes)/(?<id>[-0-9a-f]{1,35})(?:/.*)?",
    async () => (await import("./pages/short_id.js")).shortIdPage,
  ],
  ["allocations", async () => (await import("./pages/allocations.js")).allocationsPage],
  [`allocations/${ID}(?:/(?<task>[^/]+))?/logs`, async () => (await import("./pages/logs.js")).logsPage],
  [`allocations/${ID}(?:/.*)?`, async () => (await import("./pages/allocation.js")).allocationPage],
  ["(?:clients|nodes)", async () => (await import("./pages/nodes.js")).nodesPage],
  [`(?:clients|nodes)/${ID}(?:/.*)?`, async () => (await import("./pages/node.js")).nodePage],
  ["services", async () => (await import("./pages/services.js")).servicesPage],
  [`services/${NAME}`, async () => (await import("./pages/service.js")).servicePage],
  ["kv(?:/(?<id>.*(?:/|%2F)))?", async () => (await import("./pages/kv.js")).kvFolderPage],
  ["kv/(?<id>.+)", async () => (await import("./pages/kv.js")).kvKeyPage],
  ["variables(?:/path/(?<id>.*))?", async () => (await import("./pages/variables.js")).variablesPage],
  ["variables/new", async () => (await import("./pages/variable.js")).newVariablePage],
  [
    "variables/var/(?<id>[^@]+)(?:@(?<namespace>[^/]+))?",
    async () => (await import("./pages/variable.js")).variablePage,
  ],
  ["settings/tokens", async () => (await import("./pages/token.js")).tokenPage],
];

/** @param {string | undefined} text */
function decode(text = "") {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** @param {string} pathname */
function routeOf(pathname) {
  for (const [pattern, load] of ROUTES) {
    const match = new RegExp(`^/ui/${pattern}/?$`).exec(pathname);
    if (match) return { load, names: match.groups ?? {} };
  }
  return null;
}

/** A failure is left for the visit to show. @param {string} pathname */
export function loadPage(pathname) {
  return Promise.allSettled([routeOf(pathname)?.load()]);
}

export function loadAllPages() {
  return Promise.allSettled(ROUTES.map(([, load]) => load()));
}

/** @param {Visit} visit @returns {Page} */
export function openPage(visit) {
  const route = routeOf(visit.address.pathname);
  if (!route) return unknownPage();
  const { id, namespace, task } = route.names;
  const named = decode(namespace) || visit.option("namespace").replace("*", "");
  const target = { id: decode(id), namespace: named || "default", task: decode(task) };
  const page = visit.once(async () => {
    const open = await route.load().catch(() => {
      // A browser never asks again for a module that it has failed to get.
      throw new Error("The agent did not send its code. Reload the page.");
    });
    visit.signal.throwIfAborted();
    return open(visit, target);
  });
  return {
    title: () => page.value?.title() ?? "Loading",
    view: () => whole(page, "this page", ({ view }) => view()),
  };
}
