/* The page's own addresses. Where Nomad's page has the same thing, they are the same. */
import { path } from "./api.js";

/** Keeps the slashes, unless a browser would take a segment for a step up. @param {string} key */
function nested(key) {
  const segments = key.split("/");
  const hasDots = segments.some((segment) => segment === "." || segment === "..");
  return segments.map(encodeURIComponent).join(hasDots ? "%2F" : "/");
}

export const to = {
  jobs: "/ui/jobs",
  newJob: "/ui/jobs/run",
  /** @param {string} id @param {string} namespace */
  job: (id, namespace) => path`/ui/jobs/${id}@${namespace}`,
  allocations: "/ui/allocations",
  /** @param {string} id */
  allocation: (id) => path`/ui/allocations/${id}`,
  /** @param {string} id @param {string} task */
  logs: (id, task) => path`/ui/allocations/${id}/${task}/logs`,
  nodes: "/ui/clients",
  /** @param {string} id */
  node: (id) => path`/ui/clients/${id}`,
  services: "/ui/services",
  /** @param {string} name @param {string} namespace */
  service: (name, namespace) => path`/ui/services/${name}@${namespace}`,
  /** @param {string} key A folder's ends with a slash. */
  kv: (key) => `/ui/kv/${nested(key)}`,
  variables: "/ui/variables",
  newVariable: "/ui/variables/new",
  /** @param {string} name @param {string} namespace */
  variable: (name, namespace) => `/ui/variables/var/${nested(name)}@${encodeURIComponent(namespace)}`,
  token: "/ui/settings/tokens",
};

/** Goes there as a link would. Going to the same address loads it anew. @param {string} address */
export function go(address) {
  history[address === location.pathname + location.search ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}
