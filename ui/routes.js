/* Which page an address stands for. */
import { allocationPage } from "./pages/allocation.js";
import { allocationsPage } from "./pages/allocations.js";
import { jobPage } from "./pages/job.js";
import { editJobPage, newJobPage } from "./pages/job_editor.js";
import { jobTimelinePage } from "./pages/job_timeline.js";
import { jobVersionsPage } from "./pages/job_versions.js";
import { jobsPage } from "./pages/jobs.js";
import { kvFolderPage, kvKeyPage } from "./pages/kv.js";
import { logsPage } from "./pages/logs.js";
import { nodePage } from "./pages/node.js";
import { nodesPage } from "./pages/nodes.js";
import { servicePage } from "./pages/service.js";
import { servicesPage } from "./pages/services.js";
import { shortIdPage } from "./pages/short_id.js";
import { tokenPage } from "./pages/token.js";
import { newVariablePage, variablePage } from "./pages/variable.js";
import { variablesPage } from "./pages/variables.js";
import { unknownPage } from "./parts/states.js";

/** @import {Page, Visit} from "./core/visit.js" */
/** @typedef {{id: string, namespace: string, task: string}} Target What an address names. */

const ID = "(?<id>[^/]+)";
const NAME = "(?<id>[^/@]+)(?:@(?<namespace>[^/]+))?";

/** The first that fits wins. @type {[string, (visit: Visit, target: Target) => Page][]} */
const ROUTES = [
  ["(?:jobs)?", jobsPage],
  ["jobs/run", newJobPage],
  [`jobs/${NAME}/definition`, editJobPage],
  [`jobs/${NAME}/(?:versions|deployments)`, jobVersionsPage],
  [`jobs/${NAME}/(?:timeline|evaluations)`, jobTimelinePage],
  [`jobs/${NAME}(?:/.*)?`, jobPage],
  ["(?:allocations|clients|nodes)/(?<id>[-0-9a-f]{1,35})(?:/.*)?", shortIdPage],
  ["allocations", allocationsPage],
  [`allocations/${ID}(?:/(?<task>[^/]+))?/logs`, logsPage],
  [`allocations/${ID}(?:/.*)?`, allocationPage],
  ["(?:clients|nodes)", nodesPage],
  [`(?:clients|nodes)/${ID}(?:/.*)?`, nodePage],
  ["services", servicesPage],
  [`services/${NAME}`, servicePage],
  ["kv(?:/(?<id>.*(?:/|%2F)))?", kvFolderPage],
  ["kv/(?<id>.+)", kvKeyPage],
  ["variables(?:/path/(?<id>.*))?", variablesPage],
  ["variables/new", newVariablePage],
  ["variables/var/(?<id>[^@]+)(?:@(?<namespace>[^/]+))?", variablePage],
  ["settings/tokens", tokenPage],
];

/** @param {string | undefined} text */
function decode(text = "") {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** @param {Visit} visit */
export function openPage(visit) {
  for (const [pattern, page] of ROUTES) {
    const match = new RegExp(`^/ui/${pattern}/?$`).exec(visit.address.pathname);
    if (!match) continue;
    const { id, namespace, task } = match.groups ?? {};
    const named = decode(namespace) || visit.option("namespace").replace("*", "");
    return page(visit, { id: decode(id), namespace: named || "default", task: decode(task) });
  }
  return unknownPage();
}
