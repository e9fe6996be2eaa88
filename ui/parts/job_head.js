/* What every page of one job starts with. */
import { to } from "../core/addresses.js";
import { callForText, get, path, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { actionButton, checkbox } from "./confirm.js";
import { code, facts, link, pageHead, tabs, when } from "./layout.js";
import { badge, jobState } from "./status.js";

/** @import {Visit} from "../core/visit.js" */
/** @typedef {{job: Api.Job, summary: Api.JobSummary}} JobData */

/** @param {Visit} visit @param {import("../routes.js").Target} target */
export function watchJob(visit, { id, namespace }) {
  visit.watch(namespace, [`*:${id}`]);
  return visit.live(async () => {
    const [job, summary] = await Promise.all([
      get(path`/v1/job/${id}`, { namespace }),
      get(path`/v1/job/${id}/summary`, { namespace }),
    ]);
    return /** @type {JobData} */ ({ job, summary });
  });
}

/** @param {Api.Job} job */
export const isParent = (job) => Boolean(job.Periodic ?? job.ParameterizedJob) && !job.Dispatched;

/** @param {Visit} visit @param {Api.Job} job @param {boolean} purge */
async function stop(visit, job, purge) {
  await send("DELETE", path`/v1/job/${job.ID}`, { query: { namespace: job.Namespace, purge } });
  if (purge) visit.leadOn(to.jobs);
}

/** Sends the job back as text, since JavaScript would round its largest numbers. @param {Api.Job} job */
async function start(job) {
  const query = { namespace: job.Namespace };
  const stopped = await callForText("GET", path`/v1/job/${job.ID}`, { query });
  const body = `{"EnforceIndex":true,"JobModifyIndex":${job.JobModifyIndex},"Job":${stopped.replace('"Stop":true', '"Stop":false')}}`;
  await send("POST", "/v1/jobs", { query, body });
}

/** @param {Visit} visit @param {Api.Job} job */
function stopOrStart(visit, job) {
  if (!job.Stop)
    return actionButton(visit, "Stop", {
      question: `Stop job "${job.ID}"?`,
      consequence: "Its services are withdrawn, and then all its allocations stop. You can start it again.",
      fields: checkbox("purge", "Also purge it, with its versions. That cannot be undone."),
      verb: "Stop the job",
      isHarmful: true,
      perform: (form) => stop(visit, job, form.has("purge")),
      done: `Job "${job.ID}" is stopping.`,
    });
  return [
    actionButton(visit, "Start", {
      question: `Start job "${job.ID}"?`,
      consequence: "It runs again as it was when it was stopped.",
      verb: "Start the job",
      perform: () => start(job),
      done: `Job "${job.ID}" is starting.`,
    }),
    actionButton(visit, "Purge", {
      question: `Purge job "${job.ID}"?`,
      consequence: "It is removed with all its versions. That cannot be undone.",
      verb: "Purge the job",
      isHarmful: true,
      perform: () => stop(visit, job, true),
      done: `Job "${job.ID}" is purged.`,
    }),
  ];
}

/** @param {Visit} visit @param {JobData} data @param {string} tab */
export function jobHead(visit, { job, summary }, tab) {
  const home = to.job(job.ID, job.Namespace);
  const kind = isParent(job) ? (job.Periodic ? "periodic " : "parameterized ") : "";
  return [
    pageHead({
      trail: [["Jobs", to.jobs]],
      title: job.ID,
      status: badge(jobState(job, summary)),
      actions: [
        tab !== "Definition" && h("a.button", { href: `${home}/definition` }, "Edit"),
        stopOrStart(visit, job),
      ],
      about: facts([
        job.Name !== job.ID && ["Name", job.Name],
        ["Type", kind + job.Type],
        job.Periodic && [
          "Schedule",
          [code(job.Periodic.Spec || job.Periodic.Specs?.join("; ")), " ", job.Periodic.TimeZone],
        ],
        ["Version", String(job.Version)],
        ["Namespace", job.Namespace],
        ["Datacenters", job.Datacenters?.map((name) => (name === "*" ? "all" : name)).join(", ")],
        ["Parent", job.ParentID && link(to.job(job.ParentID, job.Namespace), job.ParentID)],
        ["Submitted", when(job.SubmitTime)],
      ]),
    }),
    tabs("This job", tab, [
      ["Overview", home],
      ["Timeline", `${home}/timeline`],
      ["Versions", `${home}/versions`],
      ["Definition", `${home}/definition`],
    ]),
  ];
}
