/* All services: those of jobs, in either registry, and those put in the built-in catalog from outside. */
import { to } from "../core/addresses.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { code, commas, link, muted, pageHead, tags } from "../parts/layout.js";
import { empty, whole } from "../parts/states.js";
import { badge, healthOf, tally } from "../parts/status.js";
import {
  inChosenNamespace,
  listCard,
  namespaceChoice,
  namespaceColumn,
  pagedTable,
  searchBox,
} from "../parts/table.js";

/** @import {Page, Visit} from "../core/visit.js" */

/** @param {Api.Service} service */
const keyOf = (service) => `${service.Name}@${service.Namespace}`;

/** @param {Api.Service} service */
const countsOf = ({ Passing, Pending, Warning, Critical }) => ({
  passing: Passing,
  pending: Pending,
  warning: Warning,
  critical: Critical,
});

async function readServices() {
  /** @type {[Api.Service[], Api.CatalogServices[]]} */
  const [ofJobs, catalog] = await Promise.all([
    get("/v1/why/services", { namespace: "*" }),
    get("/v1/services", { namespace: "*", all: true, checks: true }),
  ]);
  /** @type {Api.Service[]} */
  const listed = catalog.flatMap(({ Namespace, Services }) =>
    Services.map((each) => ({
      ...each,
      Name: each.ServiceName,
      Namespace,
      Registry: "builtin",
      Jobs: null,
      Pending: 0,
    })),
  );
  const known = new Set(ofJobs.map(keyOf));
  return [...ofJobs, ...listed.filter((service) => !known.has(keyOf(service)))].sort((a, b) =>
    a.Name.localeCompare(b.Name),
  );
}

/** @param {Visit} visit @param {Api.Service[]} services */
function list(visit, services) {
  if (services.length === 0)
    return listCard(
      null,
      empty("No services yet", [
        "Each ",
        code("service"),
        " block of a running job appears here, with its checks.",
      ]),
    );
  const state = (/** @type {Api.Service} */ service) => healthOf(countsOf(service));
  const jobs = (/** @type {Api.Service} */ { Jobs, Namespace }) =>
    Jobs?.length ? commas(Jobs.map((job) => link(to.job(job, Namespace), job))) : muted("none");
  return listCard(
    [searchBox(visit, "Filter by name, tag or status"), namespaceChoice(visit, services)],
    pagedTable(
      visit,
      inChosenNamespace(visit, services),
      (service) => `${keyOf(service)} ${service.Registry}`,
      (service) => [service.Name, service.Tags, state(service)],
      [
        [
          "Service",
          (service) => h("a.name", { href: to.service(service.Name, service.Namespace) }, service.Name),
        ],
        namespaceColumn(services),
        ["Status", (service) => badge(state(service)), "tight"],
        ["Instances", (service) => tally(countsOf(service), "none")],
        ["Tags", (service) => tags(service.Tags), "wide"],
        ["Jobs", jobs, "wide"],
        ["Registry", (service) => (service.Registry === "consul" ? "Consul" : "built-in"), "wide tight"],
      ],
    ),
  );
}

/** @param {Visit} visit @returns {Page} */
export function servicesPage(visit) {
  visit.watch("*", ["Service", "Check", "Registration", "Allocation"]);
  const services = visit.live(readServices);
  return {
    title: () => "Services",
    view: () => whole(services, "the services", (all) => [pageHead({ title: "Services" }), list(visit, all)]),
  };
}
