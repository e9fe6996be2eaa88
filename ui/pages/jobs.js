/* All jobs. The launches of a periodic or parameterized one are on its own page. */
import { to } from "../core/addresses.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { icon } from "../parts/icons.js";
import { jobTable } from "../parts/job_table.js";
import { code, link, pageHead } from "../parts/layout.js";
import { empty, whole } from "../parts/states.js";
import { inChosenNamespace, listCard, namespaceChoice, searchBox } from "../parts/table.js";

/** @import {Page, Resource, Visit} from "../core/visit.js" */

/** @param {Visit} visit @returns {Page} */
export function jobsPage(visit) {
  visit.watch("*", ["Job", "Allocation", "Evaluation", "Deployment"]);
  /** @type {Resource<Api.JobStub[]>} */
  const jobs = visit.live(() => get("/v1/jobs", { namespace: "*" }));
  /** @type {Resource<Api.Deployment[]>} */
  const deployments = visit.live(() =>
    get("/v1/deployments", { namespace: "*", filter: 'Status == "running" or Status == "paused"' }),
  );

  /** @param {Api.JobStub[]} all */
  function list(all) {
    if (all.length === 0)
      return listCard(
        null,
        empty("No jobs yet", [
          link(to.newJob, "Paste a Nomad job file"),
          " as it is, or run ",
          code("muster run FILE"),
          ".",
        ]),
      );
    const ids = new Set(all.map((job) => job.ID));
    const shown = inChosenNamespace(visit, all).filter(
      (job) => visit.option("search") || !ids.has(job.ParentID),
    );
    return listCard(
      [searchBox(visit, "Filter by name or status"), namespaceChoice(visit, all)],
      jobTable(visit, shown, deployments.value),
    );
  }

  const actions = h("a.button.primary", { href: to.newJob }, icon("plus"), "Run a job");
  return {
    title: () => "Jobs",
    view: () => whole(jobs, "the jobs", (all) => [pageHead({ title: "Jobs", actions }), list(all)]),
  };
}
