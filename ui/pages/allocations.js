/* The allocations of all jobs. */
import { to } from "../core/addresses.js";
import { allocationList } from "../parts/allocation_list.js";
import { link, pageHead } from "../parts/layout.js";
import { empty, whole } from "../parts/states.js";
import { listCard } from "../parts/table.js";

/** @param {import("../core/visit.js").Visit} visit @returns {import("../core/visit.js").Page} */
export function allocationsPage(visit) {
  const namespace = visit.option("namespace") || "*";
  visit.watch(namespace, ["Allocation"]);
  const { resource, view } = allocationList(visit, { namespace });
  const none = empty("No allocations yet", [
    "An allocation is one instance of a job's group. ",
    link(to.newJob, "Run a job"),
    " to get some.",
  ]);
  return {
    title: () => "Allocations",
    view: () =>
      whole(resource, "the allocations", (page) => [
        pageHead({ title: "Allocations" }),
        listCard(null, view(page, none)),
      ]),
  };
}
