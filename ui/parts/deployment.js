/* A job's latest deployment, and the ways to steer it. */
import { path, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { clock, number, plural, timeOf } from "../core/format.js";
import { actionButton } from "./confirm.js";
import { card, commas, muted, padded } from "./layout.js";
import { badge, meter } from "./status.js";

/** @import {Visit} from "../core/visit.js" */

/** @param {Api.Deployment} deployment */
const isActive = (deployment) => deployment.Status === "running" || deployment.Status === "paused";

/** @param {Api.DeploymentGroup} group */
const awaitsPromotion = (group) => group.DesiredCanaries > 0 && !group.Promoted;

/** @param {Api.Deployment} deployment */
function mayBePromoted(deployment) {
  const waiting = Object.values(deployment.TaskGroups).filter(awaitsPromotion);
  return waiting.length > 0 && waiting.every((group) => group.HealthyAllocs >= group.DesiredCanaries);
}

/** @param {Api.Deployment} deployment */
export function deploymentState(deployment) {
  if (deployment.Status !== "running") return deployment.Status;
  return mayBePromoted(deployment) ? "needs promotion" : "deploying";
}

/** @param {Visit} visit @param {Api.Deployment} deployment */
function steering(visit, deployment) {
  const { ID, JobVersion, Namespace } = deployment;
  const steer = (/** @type {string} */ verb, /** @type {object} */ body) => () =>
    send("POST", path`/v1/deployment/${verb}/${ID}`, {
      query: { namespace: Namespace },
      body: { DeploymentID: ID, ...body },
    });
  const isPaused = deployment.Status === "paused";
  const reverts = Object.values(deployment.TaskGroups).some((group) => group.AutoRevert);
  return [
    mayBePromoted(deployment) &&
      actionButton(
        visit,
        "Promote",
        {
          question: `Promote the canaries of version ${JobVersion}?`,
          consequence:
            "They take the service's normal tags, and the remaining allocations are replaced with this version.",
          verb: "Promote",
          perform: steer("promote", { All: true }),
          done: "The canaries are promoted.",
        },
        { class: "primary" },
      ),
    actionButton(
      visit,
      isPaused ? "Resume" : "Pause",
      {
        question: `${isPaused ? "Resume" : "Pause"} this deployment?`,
        consequence: isPaused
          ? "It goes on replacing allocations."
          : "Nothing more is placed until you resume it. What runs keeps running.",
        verb: isPaused ? "Resume" : "Pause",
        perform: steer("pause", { Pause: !isPaused }),
        done: `The deployment is ${isPaused ? "resumed" : "paused"}.`,
      },
      { key: "pause" },
    ),
    actionButton(visit, "Fail", {
      question: "Mark this deployment as failed?",
      consequence: reverts
        ? "The job reverts to its last stable version, if it has one."
        : "Nothing more is placed. The job is not reverted.",
      verb: "Fail the deployment",
      isHarmful: true,
      perform: steer("fail", {}),
      done: "The deployment is marked as failed.",
    }),
  ];
}

/** @param {string} name @param {Api.DeploymentGroup} group @param {boolean} isUnderWay */
function progress(name, group, isUnderWay) {
  const { HealthyAllocs: healthy, UnhealthyAllocs: unhealthy, DesiredTotal: total } = group;
  const waiting = isUnderWay ? Math.max(0, group.PlacedAllocs - healthy - unhealthy) : 0;
  const deadline = isUnderWay ? timeOf(group.RequireProgressBy) : 0;
  const canaries = `${number(group.DesiredCanaries)} ${group.DesiredCanaries === 1 ? "canary" : "canaries"}`;
  const summary = `${number(healthy)} of ${number(total)} healthy`;
  return h(
    "div.progress",
    { key: name },
    h("b", null, name),
    meter(summary, total, [
      ["good", healthy],
      ["busy", waiting],
      ["bad", unhealthy],
    ]),
    commas([
      summary,
      waiting > 0 && `${number(waiting)} starting`,
      unhealthy > 0 && plural(unhealthy, "failure"),
      group.DesiredCanaries > 0 && `${canaries}${group.Promoted ? " promoted" : ""}`,
      deadline > 0 &&
        healthy < (awaitsPromotion(group) ? group.DesiredCanaries : total) &&
        muted(`needs progress by ${clock(deadline)}`),
    ]),
  );
}

/** @param {Visit} visit @param {Api.Deployment} deployment */
export function deploymentCard(visit, deployment) {
  return card(
    "Deployment",
    {
      beside: [
        badge(deploymentState(deployment)),
        muted(`Version ${deployment.JobVersion} · ${deployment.StatusDescription}`),
      ],
      actions: isActive(deployment) && steering(visit, deployment),
    },
    padded(
      Object.entries(deployment.TaskGroups).map(([name, group]) =>
        progress(name, group, isActive(deployment)),
      ),
    ),
  );
}
