/* What both pages of one allocation start with. */
import { to } from "../core/addresses.js";
import { get, path, send } from "../core/api.js";
import { hostAndPort, shortId } from "../core/format.js";
import { actionButton } from "./confirm.js";
import { code, commas, facts, link, pageHead, tabs, when } from "./layout.js";
import { allocationBadges, hasEnded } from "./status.js";
import { allocationLink } from "./why.js";

/** @import {Resource, Visit} from "../core/visit.js" */

/** @param {Visit} visit @param {string} id @returns {Resource<Api.Allocation>} */
export function watchAllocation(visit, id) {
  visit.watch("*", [`*:${id}`]);
  return visit.live(() => get(path`/v1/allocation/${id}`));
}

/** @param {Api.Allocation} allocation */
export function tasksOf(allocation) {
  return allocation.Job.TaskGroups.find((group) => group.Name === allocation.TaskGroup)?.Tasks ?? [];
}

/** @param {Api.Allocation} allocation @param {string} [task] @returns {import("./confirm.js").Action} */
export function restartAction({ ID, Namespace }, task) {
  return {
    question: task ? `Restart task "${task}"?` : `Restart allocation ${shortId(ID)}?`,
    consequence: `Its services are withdrawn first, and ${task ? "it starts" : "its running tasks start"} again on the same node.`,
    verb: "Restart",
    perform: () =>
      send("POST", path`/v1/client/allocation/${ID}/restart`, {
        query: { namespace: Namespace },
        body: { TaskName: task },
      }),
    done: "It is restarting.",
  };
}

/** @param {Api.Allocation} allocation @returns {import("./confirm.js").Action} */
function stopAction({ ID, Namespace }) {
  return {
    question: `Stop allocation ${shortId(ID)}?`,
    consequence:
      "Its services are withdrawn and its tasks stop. The scheduler places another in its stead, perhaps on another node.",
    verb: "Stop the allocation",
    isHarmful: true,
    perform: () => send("POST", path`/v1/allocation/${ID}/stop`, { query: { namespace: Namespace } }),
    done: "The allocation is stopping.",
  };
}

/** @param {Visit} visit @param {Api.Allocation} allocation @param {string} tab */
export function allocationHead(visit, allocation, tab) {
  const { ID, JobID, Namespace } = allocation;
  const ports = allocation.AllocatedResources.Shared.Ports ?? [];
  const isLive = !hasEnded(allocation) && allocation.DesiredStatus === "run";
  return [
    pageHead({
      trail: [
        ["Jobs", to.jobs],
        [JobID, to.job(JobID, Namespace)],
      ],
      title: allocation.Name,
      status: allocationBadges(allocation),
      actions: isLive && [
        allocation.ClientStatus === "running" && actionButton(visit, "Restart", restartAction(allocation)),
        actionButton(visit, "Stop", stopAction(allocation)),
      ],
      about: facts([
        ["ID", code(ID)],
        ["Node", link(to.node(allocation.NodeID), allocation.NodeName)],
        ["Version", String(allocation.Job.Version)],
        ports.length > 0 && [
          "Ports",
          commas(ports.map((port) => [port.Label, " ", code(hostAndPort(port.HostIP, port.Value))])),
        ],
        ["Replaces", allocationLink(allocation.PreviousAllocation)],
        ["Replaced by", allocationLink(allocation.NextAllocation)],
        ["Created", when(allocation.CreateTime)],
      ]),
    }),
    tabs("This allocation", tab, [
      ["Overview", to.allocation(ID)],
      ["Logs", `${to.allocation(ID)}/logs`],
    ]),
  ];
}
