/* All nodes. */
import { to } from "../core/addresses.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { mebibytes, megahertz } from "../core/format.js";
import { code, pageHead, tags } from "../parts/layout.js";
import { empty, whole } from "../parts/states.js";
import { badge, nodeState } from "../parts/status.js";
import { listCard, pagedTable, searchBox } from "../parts/table.js";

/** @import {Page, Visit} from "../core/visit.js" */

/** @param {Api.NodeStub} node */
export function healthyDrivers(node) {
  return Object.entries(node.Drivers ?? {}).flatMap(([name, driver]) => (driver.Healthy ? [name] : []));
}

/** @param {Api.NodeStub} node */
const wordsOf = (node) => [
  node.ID,
  node.Name,
  node.Datacenter,
  node.NodePool,
  node.NodeClass,
  nodeState(node),
];

/** @param {Visit} visit @param {Api.NodeStub[]} nodes */
function list(visit, nodes) {
  if (nodes.length === 0)
    return listCard(
      null,
      empty("No nodes yet", [
        "Jobs need somewhere to run. Start an agent with ",
        code("client { enabled = true }"),
        ".",
      ]),
    );
  return listCard(
    searchBox(visit, "Filter by name, pool or status"),
    pagedTable(visit, nodes, (node) => node.ID, wordsOf, [
      ["Node", (node) => h("a.name", { href: to.node(node.ID) }, node.Name)],
      ["Status", (node) => badge(nodeState(node)), "tight"],
      ["Datacenter", (node) => node.Datacenter],
      ["Pool", (node) => node.NodePool, "wide"],
      nodes.some((node) => node.NodeClass) && ["Class", (node) => node.NodeClass, "wide"],
      ["CPU", (node) => megahertz(node.NodeResources.Cpu.CpuShares), "wide number"],
      ["Memory", (node) => mebibytes(node.NodeResources.Memory.MemoryMB), "wide number"],
      ["Drivers", (node) => tags(healthyDrivers(node)), "wide"],
    ]),
  );
}

/** @param {Visit} visit @returns {Page} */
export function nodesPage(visit) {
  visit.watch("*", ["Node"]);
  const nodes = visit.live(async () => {
    /** @type {Api.NodeStub[]} */
    const all = await get("/v1/nodes", { resources: true });
    return all.sort((a, b) => a.Name.localeCompare(b.Name, "en", { numeric: true }));
  });
  return {
    title: () => "Nodes",
    view: () => whole(nodes, "the nodes", (all) => [pageHead({ title: "Nodes" }), list(visit, all)]),
  };
}
