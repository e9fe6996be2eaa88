/* What running a job would do, as the scheduler's dry run says. */
import { h } from "../core/dom.js";
import { number, plural } from "../core/format.js";
import { commas, muted, padded } from "./layout.js";
import { notice } from "./states.js";

const UPDATES = {
  Place: "to create",
  Canary: "to create as a canary",
  DestructiveUpdate: "to replace",
  InPlaceUpdate: "to update in place",
  Migrate: "to move",
  Stop: "to stop",
  Preemptions: "to evict from other jobs",
  Ignore: "unchanged",
};

/** @param {Api.Dict<number>} counts */
function updates(counts) {
  const parts = Object.entries(UPDATES).flatMap(([name, words]) =>
    counts[name] ? [`${number(counts[name])} ${words}`] : [],
  );
  return parts.length ? commas(parts) : "none";
}

/** @param {string} group @param {Api.PlacementFailure} failure */
function placementFailure(group, failure) {
  const reasons = [
    failure.NodesEvaluated === 0 && "No node is ready and eligible in the job's datacenters and pool.",
    ...Object.entries(failure.ConstraintFiltered ?? {}).map(
      ([rule, count]) => `${rule} rules out ${plural(count, "node")}.`,
    ),
    ...Object.entries(failure.DimensionExhausted ?? {}).map(
      ([what, count]) => `Not enough ${what} on ${plural(count, "node")}.`,
    ),
  ];
  return notice(
    "warn",
    h(
      "b",
      null,
      `${plural(failure.CoalescedFailures + 1, "allocation")} of group "${group}" cannot be placed now.`,
    ),
    reasons.map((reason) => reason && h("p", null, reason)),
  );
}

/** @param {Api.Plan} plan */
export function planOutcome(plan) {
  const effects = Object.entries(plan.Annotations?.DesiredTGUpdates ?? {}).map(([group, counts]) => {
    const services = plan.Catalog?.[group]?.Summary;
    return h(
      "div",
      null,
      h("dt", null, `Group "${group}"`),
      h("dd", null, muted("Allocations: "), updates(counts)),
      services && h("dd", null, muted("Services: "), services),
    );
  });
  return padded(
    h("dl.effects", null, effects),
    Object.entries(plan.FailedTGAllocs ?? {}).map(([group, failure]) => placementFailure(group, failure)),
    [...(plan.CatalogWarnings ?? []), plan.Warnings].map(
      (warning) => warning && notice("warn", warning.trim()),
    ),
  );
}
