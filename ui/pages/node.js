/* One node: why it is as it is, what it holds, and draining it. */
import { to } from "../core/addresses.js";
import { get, path, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { HOUR, MINUTE, mebibytes, megahertz, shortId } from "../core/format.js";
import { allocationList } from "../parts/allocation_list.js";
import { actionButton, checkbox } from "../parts/confirm.js";
import { card, code, facts, field, muted, padded, pageHead, tags } from "../parts/layout.js";
import { empty, part, whole } from "../parts/states.js";
import { badge, meter, nodeState } from "../parts/status.js";
import { table } from "../parts/table.js";
import { eventsCard, readAccount, whyCard } from "../parts/why.js";
import { healthyDrivers } from "./nodes.js";

/** @import {Page, Resource, Visit} from "../core/visit.js" */

/** @type {[number, string][]} */
const DEADLINES = [
  [HOUR, "After 1 hour"],
  [10 * MINUTE, "After 10 minutes"],
  [0, "Never"],
  [-1, "At once"],
];

/** @param {Api.Node} node @param {string} route @param {object} body */
const change = (node, route, body) =>
  send("POST", path`/v1/node/${node.ID}/${route}`, { body: { NodeID: node.ID, ...body } });

/** @param {Visit} visit @param {Api.Node} node */
function drainButton(visit, node) {
  if (node.Drain)
    return actionButton(visit, "Stop draining", {
      question: `Stop draining "${node.Name}"?`,
      consequence: "What has not moved stays, and the node takes new work again.",
      verb: "Stop draining",
      perform: () => change(node, "drain", { DrainSpec: null, MarkEligible: true }),
      done: "The drain is cancelled.",
    });
  const deadlines = DEADLINES.map(([length, name]) => h("option", { value: String(length) }, name));
  return actionButton(visit, "Drain", {
    question: `Drain "${node.Name}"?`,
    consequence:
      "It takes no new work, and its allocations move to other nodes at the pace that their jobs allow.",
    fields: [
      field("Stop whatever has not moved", h("select", { name: "deadline" }, deadlines)),
      checkbox("system", "Leave system jobs running"),
    ],
    verb: "Drain the node",
    isHarmful: true,
    perform: (form) =>
      change(node, "drain", {
        DrainSpec: { Deadline: Number(form.get("deadline")), IgnoreSystemJobs: form.has("system") },
      }),
    done: `Node "${node.Name}" is draining.`,
  });
}

/** @param {Visit} visit @param {Api.Node} node */
function eligibilityButton(visit, node) {
  const wanted = node.SchedulingEligibility === "eligible" ? "ineligible" : "eligible";
  return actionButton(
    visit,
    `Make ${wanted}`,
    {
      question: `Make "${node.Name}" ${wanted}?`,
      consequence:
        wanted === "eligible" ? "It takes new work again." : "It takes no new work. What runs on it stays.",
      verb: `Make ${wanted}`,
      perform: () => change(node, "eligibility", { Eligibility: wanted }),
      done: `Node "${node.Name}" is ${wanted}.`,
    },
    { key: "eligibility" },
  );
}

/** @param {Visit} visit @param {Api.Node} node */
function head(visit, node) {
  return pageHead({
    trail: [["Nodes", to.nodes]],
    title: node.Name,
    status: badge(nodeState(node)),
    actions: [!node.Drain && eligibilityButton(visit, node), drainButton(visit, node)],
    about: facts([
      ["ID", code(node.ID)],
      ["Address", node.HTTPAddr && code(node.HTTPAddr)],
      ["Datacenter", node.Datacenter],
      ["Pool", node.NodePool],
      ["Class", node.NodeClass],
      ["Drivers", healthyDrivers(node).length ? tags(healthyDrivers(node)) : "none"],
    ]),
  });
}

/** @param {Api.Node} node @param {Api.AllocationPage} page */
function reservedCard({ NodeResources: all, ReservedResources: kept }, page) {
  /** @param {string} name @param {number} used @param {number} room @param {(value: number) => string} format */
  function share(name, used, room, format) {
    const words = `${format(used)} of ${format(room)}`;
    return h(
      "div.progress",
      null,
      h("b", null, name),
      meter(words, room, [["busy", used]]),
      h("span", null, words),
    );
  }
  return card(
    "Reserved by its allocations",
    {},
    padded(
      share("CPU", page.CPU, all.Cpu.CpuShares - (kept?.Cpu.CpuShares ?? 0), megahertz),
      share("Memory", page.MemoryMB, all.Memory.MemoryMB - (kept?.Memory.MemoryMB ?? 0), mebibytes),
    ),
  );
}

/** By the names that a constraint uses. @param {Api.Node} node */
function attributes(node) {
  const pairs = [
    ...Object.entries(node.Meta ?? {}).map(([name, value]) => [`meta.${name}`, value]),
    ...Object.entries(node.Attributes ?? {}).map(([name, value]) => [`attr.${name}`, value]),
  ];
  return h(
    "details.card",
    null,
    h("summary", null, "Attributes and meta ", muted(pairs.length)),
    table(pairs, ([name]) => name, [
      ["Name", ([name]) => code(name)],
      ["Value", ([, value]) => value],
    ]),
  );
}

/** @param {Visit} visit @param {import("../routes.js").Target} target @returns {Page} */
export function nodePage(visit, { id }) {
  visit.watch("*", [`*:${id}`]);
  /** @type {Resource<Api.Node>} */
  const node = visit.live(() => get(path`/v1/node/${id}`));
  const account = visit.live(() => readAccount("node", id));
  const allocations = allocationList(visit, { namespace: "*", node: id });
  const none = empty("No allocations", "Nothing has been placed on this node.");
  return {
    title: () => node.value?.Name ?? "Node",
    view: () =>
      whole(node, `node ${shortId(id)}`, (value) => [
        head(visit, value),
        whyCard(account),
        allocations.resource.value && reservedCard(value, allocations.resource.value),
        card(
          "Allocations",
          {},
          part(allocations.resource, (page) => allocations.view(page, none)),
        ),
        eventsCard(visit, account),
        attributes(value),
      ]),
  };
}
