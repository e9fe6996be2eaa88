/* States in words, each with a shape and a colour, so that none depends on colour alone. */
import { h } from "../core/dom.js";
import { number, sum } from "../core/format.js";
import { icon } from "./icons.js";

/** @typedef {"good" | "busy" | "warn" | "bad" | "idle"} Tone */

/** @type {[Tone, string[]][]} */
const TONES = [
  ["good", ["running", "healthy", "passing", "ready", "successful", "stable", "active"]],
  ["busy", ["pending", "starting", "stopping", "deploying", "initializing", "draining"]],
  [
    "warn",
    ["warning", "degraded", "queued", "paused", "unknown", "disconnected", "ineligible", "needs promotion"],
  ],
  ["bad", ["failed", "lost", "unhealthy", "critical", "down", "not registered"]],
];

/** @param {string} state @returns {Tone} */
const toneOf = (state) => TONES.find(([, states]) => states.includes(state))?.[0] ?? "idle";

/** @param {string} state */
export function badge(state) {
  return h("span.badge", { class: toneOf(state) }, icon(toneOf(state)), state);
}

/** A bar of shares, and the same in words. @param {Record<string, number>} counts By state. @param {string} none */
export function tally(counts, none) {
  const present = Object.entries(counts).filter(([, count]) => count > 0);
  if (present.length === 0) return h("span.muted", null, none);
  return h(
    "span.tally",
    null,
    h(
      "span.bar",
      { "aria-hidden": true },
      present.map(([state, count]) =>
        h("span", { class: toneOf(state), style: { "flex-grow": String(count) } }),
      ),
    ),
    h("span", null, present.map(([state, count]) => `${number(count)} ${state}`).join(", ")),
  );
}

/** @param {string} label @param {number} whole @param {[Tone, number][]} parts */
export function meter(label, whole, parts) {
  const all = Math.max(whole, sum(parts.map(([, part]) => part)), 1);
  return h(
    "span.bar.meter",
    { role: "img", "aria-label": label },
    parts.map(
      ([tone, part]) => part > 0 && h("span", { class: tone, style: { width: `${(100 * part) / all}%` } }),
    ),
  );
}

/** Past failures of a job that goes on are history, and are left out.
 * @param {Api.JobBasics} job @param {Api.GroupSummary[]} groups */
export function jobCounts(job, groups) {
  const total = (/** @type {keyof Api.GroupSummary} */ state) => sum(groups.map((group) => group[state]));
  const live = {
    running: total("Running"),
    starting: total("Starting"),
    unknown: total("Unknown"),
    queued: total("Queued"),
  };
  const showsEnded = job.Type.endsWith("batch") || (!job.Stop && sum(Object.values(live)) === 0);
  return showsEnded
    ? { ...live, complete: total("Complete"), failed: total("Failed"), lost: total("Lost") }
    : live;
}

/** @param {Api.JobBasics} job @param {Api.JobSummary} summary */
export function jobState(job, summary) {
  /** @type {Record<string, number>} */
  const counts = jobCounts(job, Object.values(summary.Summary ?? {}));
  if (job.Stop) return "stopped";
  if (counts.queued || counts.unknown) return counts.running ? "degraded" : "queued";
  if (counts.running || counts.starting) return counts.running ? "running" : "starting";
  if (counts.failed > (job.Type.endsWith("batch") ? counts.complete : 0)) return "failed";
  return { dead: "complete", running: "active" }[job.Status] ?? job.Status;
}

/** @param {Api.AllocationBasics} allocation */
export const hasEnded = (allocation) => ["complete", "failed", "lost"].includes(allocation.ClientStatus);

/** @param {Api.AllocationBasics} allocation */
export function allocationBadges(allocation) {
  if (hasEnded(allocation)) return badge(allocation.ClientStatus);
  return [
    badge(allocation.DesiredStatus === "run" ? allocation.ClientStatus : "stopping"),
    allocation.DeploymentStatus?.Healthy === false && badge("unhealthy"),
    allocation.DeploymentStatus?.Canary && h("span.tag", null, "canary"),
  ];
}

/** @param {Api.NodeStub} node */
export function nodeState(node) {
  if (node.Status !== "ready") return node.Status;
  if (node.Drain) return "draining";
  return node.SchedulingEligibility === "eligible" ? "ready" : "ineligible";
}

/** A service's. @param {Record<string, number>} counts Of its instances, by status. */
export function healthOf({ passing = 0, warning = 0, critical = 0, pending = 0 }) {
  if (passing) return warning + critical ? "degraded" : "passing";
  return warning ? "warning" : critical ? "critical" : pending ? "pending" : "no instances";
}
