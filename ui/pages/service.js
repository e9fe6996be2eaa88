/* One service: why it gets traffic or not, its instances with their checks, and its registration writes. */
import { countOf, writesChart } from "../charts/writes.js";
import { to } from "../core/addresses.js";
import { ApiError, get, path } from "../core/api.js";
import { h } from "../core/dom.js";
import { dateAndClock, number, plural } from "../core/format.js";
import { instanceList } from "../parts/instances.js";
import { card, commas, facts, link, muted, pageHead } from "../parts/layout.js";
import { empty, whole } from "../parts/states.js";
import { badge, healthOf, tally } from "../parts/status.js";
import { PAGE_SIZE, pageNumber, pager } from "../parts/table.js";
import { eventsCard, readAccount, whyCard } from "../parts/why.js";

/** @import {Page, Visit} from "../core/visit.js" */

const INSTANCES_MAX = 1000;
const WORST_FIRST = ["critical", "warning", "pending", "passing"];

/** Those that no allocation made. @param {string} name @param {string} namespace @returns {Promise<Api.Instance[]>} */
async function readOutsiders(name, namespace) {
  /** @type {Api.CatalogEntry[]} */
  const entries = await get(path`/v1/service/${name}`, {
    namespace,
    all: true,
    checks: true,
    filter: 'AllocID == ""',
  });
  return entries.map((entry) => ({
    ...entry,
    ServiceID: `${entry.NodeName}/${entry.ID}`,
    Service: name,
    Registered: true,
    Trouble: "",
  }));
}

/** @param {Api.Write[]} writes */
function writesCard(writes) {
  if (writes.length === 0)
    return card(
      "Registration writes",
      {},
      empty("None on record", "An entry is written when it is new, changed, repaired or withdrawn."),
    );
  const latest = dateAndClock(writes[writes.length - 1].Time);
  return card(
    "Registration writes",
    { beside: muted(`${plural(countOf(writes), "write")}, the latest on ${latest}`) },
    writesChart(writes),
  );
}

/** @param {Visit} visit @param {Api.Instance[]} instances @param {Record<string, number>} counts */
function instancesCard(visit, instances, counts) {
  const start = pageNumber(visit) * PAGE_SIZE;
  const sorted = instances.toSorted((a, b) => WORST_FIRST.indexOf(a.Status) - WORST_FIRST.indexOf(b.Status));
  return card(
    "Instances",
    { beside: tally(counts, "") },
    instances.length
      ? instanceList(sorted.slice(start, start + PAGE_SIZE))
      : empty("No instances", "No running allocation has this service."),
    pager(visit, instances.length),
    instances.length >= INSTANCES_MAX &&
      h("p.footnote", null, `There may be more: an answer holds ${number(INSTANCES_MAX)} at most.`),
  );
}

/** @param {Visit} visit @param {import("../routes.js").Target} target @returns {Page} */
export function servicePage(visit, { id: name, namespace }) {
  visit.watch(namespace, [`*:${name}`]);
  const account = visit.live(() => readAccount("service", name, namespace));
  const outsiders = visit.live(() => readOutsiders(name, namespace));

  function view() {
    const instances = [...(account.value?.Instances ?? []), ...(outsiders.value ?? [])];
    const counts = Object.fromEntries(
      WORST_FIRST.toReversed().map((status) => [
        status,
        instances.filter((each) => each.Status === status).length,
      ]),
    );
    const jobs = [...new Set(instances.map((each) => each.JobID))].filter(Boolean);
    const about = facts([
      ["Namespace", namespace],
      jobs.length > 0 && ["Jobs", commas(jobs.map((job) => link(to.job(job, namespace), job)))],
    ]);
    return [
      pageHead({ trail: [["Services", to.services]], title: name, status: badge(healthOf(counts)), about }),
      account.value && [whyCard(account), writesCard(account.value.Writes ?? [])],
      instancesCard(visit, instances, counts),
      account.value && eventsCard(visit, account),
    ];
  }

  const isOnlyOutside = () =>
    account.error instanceof ApiError && account.error.status === 404 && Boolean(outsiders.value?.length);
  return {
    title: () => name,
    view: () => (isOnlyOutside() ? view() : whole(account, `service "${name}"`, view)),
  };
}
