/* One job: why it is as it is, its deployment, its groups and its allocations. */
import { to } from "../core/addresses.js";
import { get, path, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { mebibytes, megahertz, number, sum } from "../core/format.js";
import { allocationList } from "../parts/allocation_list.js";
import { actionButton } from "../parts/confirm.js";
import { deploymentCard } from "../parts/deployment.js";
import { isParent, jobHead, watchJob } from "../parts/job_head.js";
import { jobTable } from "../parts/job_table.js";
import { card, code, commas, field, link, muted } from "../parts/layout.js";
import { empty, part, whole } from "../parts/states.js";
import { jobCounts, tally } from "../parts/status.js";
import { table } from "../parts/table.js";
import { readAccount, whyCard } from "../parts/why.js";

/** @import {Page, Resource, Visit} from "../core/visit.js" */
/** @import {JobData} from "../parts/job_head.js" */

/** @param {Visit} visit @param {Api.Job} job @param {Api.Group} group */
function scaleButton(visit, job, group) {
  const limits = { min: group.Scaling?.Min ?? 0, max: group.Scaling?.Max };
  return actionButton(
    visit,
    "Scale",
    {
      question: `Scale group "${group.Name}"?`,
      consequence: `Its count is ${number(group.Count)}. A change makes a new version of the job.`,
      fields: field(
        "Count",
        h("input", { name: "count", type: "number", required: true, ...limits, value: String(group.Count) }),
      ),
      verb: "Scale",
      perform: (form) =>
        send("POST", path`/v1/job/${job.ID}/scale`, {
          query: { namespace: job.Namespace },
          body: {
            Target: { Group: group.Name },
            Count: Number(form.get("count")),
            Message: "Scaled on the web page",
          },
        }),
      done: `Group "${group.Name}" is scaled.`,
    },
    { class: "small", "aria-label": `Scale ${group.Name}` },
  );
}

/** A name with a variable in it is known only on the node. @param {Api.Job} job @param {Api.Group} group */
function serviceLinks(job, group) {
  const names = [group, ...group.Tasks]
    .flatMap((owner) => owner.Services ?? [])
    .map((service) => service.Name);
  if (names.length === 0) return muted("none");
  return commas(
    [...new Set(names)].map((name) =>
      name.includes("${") ? name : link(to.service(name, job.Namespace), name),
    ),
  );
}

/** @param {Api.Group} group */
function reservation({ Tasks }) {
  const total = (/** @type {"CPU" | "MemoryMB"} */ what) => sum(Tasks.map((task) => task.Resources[what]));
  return `${megahertz(total("CPU"))}, ${mebibytes(total("MemoryMB"))}`;
}

/** @param {Visit} visit @param {JobData} data */
function groupsCard(visit, { job, summary }) {
  const isEverywhere = job.Type.startsWith("sys");
  const counts = (/** @type {Api.Group} */ group) =>
    jobCounts(job, [summary.Summary?.[group.Name] ?? []].flat());
  return card(
    "Groups",
    {},
    table(job.TaskGroups, (group) => group.Name, [
      ["Group", (group) => h("span.name", null, group.Name)],
      ["Count", (group) => (isEverywhere ? "each node" : number(group.Count)), "number"],
      !isParent(job) && ["Allocations", (group) => tally(counts(group), "none")],
      ["Tasks", (group) => commas(group.Tasks.map((task) => [task.Name, " ", muted(task.Driver)])), "wide"],
      ["Services", (group) => serviceLinks(job, group), "wide"],
      ["Each reserves", reservation, "wide"],
      !isEverywhere &&
        !job.Stop &&
        !isParent(job) && ["", (group) => scaleButton(visit, job, group), "tight number"],
    ]),
  );
}

/** @param {Visit} visit @param {Api.Job} job @param {Api.JobStub[]} jobs */
function launchList(visit, job, jobs) {
  const launches = jobs
    .filter((each) => each.ParentID === job.ID)
    .sort((a, b) => b.SubmitTime - a.SubmitTime);
  const command = code(`muster job ${job.Periodic ? "periodic force" : "dispatch"} ${job.ID}`);
  return launches.length
    ? jobTable(visit, launches)
    : empty("No launches yet", ["Start one now with ", command, "."]);
}

/** @param {Visit} visit @param {import("../routes.js").Target} target @returns {Page} */
export function jobPage(visit, target) {
  const { id, namespace } = target;
  const data = watchJob(visit, target);
  const account = visit.live(() => readAccount("job", id, namespace));
  /** @type {Resource<Api.Deployment | null>} */
  const deployment = visit.live(() => get(path`/v1/job/${id}/deployment`, { namespace }));
  const allocations = allocationList(visit, { namespace, job: id });
  /** @type {Resource<Api.JobStub[]> | undefined} */
  let launches;

  /** Their events carry their own IDs, not their parent's. @param {Api.Job} job */
  function launchesOf(job) {
    if (!launches) {
      launches = visit.live(() => get("/v1/jobs", { namespace, prefix: `${id}/` }));
      visit.watch(namespace, ["Job", "Allocation"]);
    }
    return card(
      "Launches",
      {},
      part(launches, (jobs) => launchList(visit, job, jobs)),
    );
  }

  const none = empty("No allocations", "None has been placed, or those that ended have been collected.");
  return {
    title: () => id,
    view: () =>
      whole(data, `job "${id}"`, (value) => [
        jobHead(visit, value, "Overview"),
        whyCard(account),
        deployment.value && deploymentCard(visit, deployment.value),
        groupsCard(visit, value),
        isParent(value.job)
          ? launchesOf(value.job)
          : card(
              "Allocations",
              {},
              part(allocations.resource, (page) => allocations.view(page, none)),
            ),
      ]),
  };
}
