/* A job's versions: what each changed, how its deployment went, and the way back to it. */
import { to } from "../core/addresses.js";
import { get, path, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { actionButton } from "../parts/confirm.js";
import { deploymentState } from "../parts/deployment.js";
import { diffView } from "../parts/diff.js";
import { jobHead, watchJob } from "../parts/job_head.js";
import { card, muted, when } from "../parts/layout.js";
import { part, whole } from "../parts/states.js";
import { badge } from "../parts/status.js";

/** @import {Page, Resource, Visit} from "../core/visit.js" */

/** @param {Visit} visit @param {Api.Job} version @param {Api.Job} latest */
function revertButton(visit, { ID, Namespace, Version }, latest) {
  return actionButton(
    visit,
    "Revert",
    {
      question: `Revert to version ${Version}?`,
      consequence: `It is deployed as a new version, in the place of version ${latest.Version}.`,
      verb: "Revert",
      async perform() {
        const body = { JobID: ID, JobVersion: Version, EnforcePriorVersion: latest.Version };
        await send("POST", path`/v1/job/${ID}/revert`, { query: { namespace: Namespace }, body });
        visit.leadOn(to.job(ID, Namespace));
      },
      done: `Job "${ID}" is reverting to version ${Version}.`,
    },
    { "aria-label": `Revert to version ${Version}` },
  );
}

/** @param {Visit} visit @param {import("../routes.js").Target} target @returns {Page} */
export function jobVersionsPage(visit, target) {
  const { id, namespace } = target;
  const data = watchJob(visit, target);
  /** @type {Resource<{Versions: Api.Job[], Diffs: Api.Diff[] | null}>} */
  const versions = visit.live(() => get(path`/v1/job/${id}/versions`, { namespace, diffs: true }));
  /** @type {Resource<Api.Deployment[]>} */
  const deployments = visit.live(() => get(path`/v1/job/${id}/deployments`, { namespace }));

  /** @param {Api.Job} version @param {Api.Job} latest @param {Api.Diff} [diff] */
  function versionCard(version, latest, diff) {
    const deployment = deployments.value?.find((each) => each.JobVersion === version.Version);
    const beside = [
      deployment && badge(deploymentState(deployment)),
      [version === latest && "current", version.Stable && "stable"].map(
        (word) => word && h("span.tag", null, word),
      ),
      muted(
        when(version.SubmitTime),
        deployment?.Status === "failed" && ` · ${deployment.StatusDescription}`,
      ),
    ];
    const origin = version.Version === 0 ? "The first version." : "The oldest version that is kept.";
    return card(
      `Version ${version.Version}`,
      { beside, actions: version !== latest && revertButton(visit, version, latest) },
      diff ? diffView(diff) : h("p.footnote", null, origin),
    );
  }

  return {
    title: () => `Versions of ${id}`,
    view: () =>
      whole(data, `job "${id}"`, (value) => [
        jobHead(visit, value, "Versions"),
        part(versions, ({ Versions, Diffs }) =>
          Versions.map((version, at) => versionCard(version, Versions[0], Diffs?.[at])),
        ),
      ]),
  };
}
