/* A list of jobs: all of them, or the launches of one. */
import { to } from "../core/addresses.js";
import { h } from "../core/dom.js";
import { deploymentState } from "./deployment.js";
import { when } from "./layout.js";
import { badge, jobCounts, jobState, tally } from "./status.js";
import { namespaceColumn, pagedTable } from "./table.js";

/** @param {Api.JobStub} job */
function kindOf(job) {
  return (job.Periodic ? "periodic " : job.ParameterizedJob ? "parameterized " : "") + job.Type;
}

/** @param {import("../core/visit.js").Visit} visit @param {Api.JobStub[]} jobs
 * @param {Api.Deployment[]} [deployments] Those under way. */
export function jobTable(visit, jobs, deployments = []) {
  const underWay = new Map(
    deployments.map((each) => [`${each.Namespace}/${each.JobID}`, deploymentState(each)]),
  );
  const state = (/** @type {Api.JobStub} */ job) => {
    const own = jobState(job, job.JobSummary);
    return (own === "running" && underWay.get(`${job.Namespace}/${job.ID}`)) || own;
  };
  return pagedTable(
    visit,
    jobs,
    (job) => `${job.Namespace}/${job.ID}`,
    (job) => [job.ID, job.Name, kindOf(job), state(job)],
    [
      ["Job", (job) => h("a.name", { href: to.job(job.ID, job.Namespace) }, job.ID)],
      namespaceColumn(jobs),
      ["Status", (job) => badge(state(job)), "tight"],
      ["Type", kindOf, "wide"],
      [
        "Allocations",
        (job) => tally(jobCounts(job, Object.values(job.JobSummary.Summary ?? {})), "none"),
        "wide",
      ],
      ["Submitted", (job) => when(job.SubmitTime), "wide tight"],
    ],
  );
}
