/* An allocation's CPU and memory, from the moment that its page was opened. No agent keeps a history. */
import { lineChart } from "../charts/line.js";
import { path } from "../core/api.js";
import { h } from "../core/dom.js";
import { MEBIBYTE, MINUTE, bytes, megahertz } from "../core/format.js";
import { follow } from "../core/stream.js";
import { card, muted, padded } from "./layout.js";
import { notice } from "./states.js";
import { hasEnded } from "./status.js";

const KEPT = 5 * MINUTE;

/** @param {Api.Usage} usage */
const cpuOf = (usage) => usage.ResourceUsage.CpuStats.TotalTicks;

/** Without a cgroup there is only the RSS. @param {Api.Usage} usage */
const memoryOf = ({ ResourceUsage: { MemoryStats } }) => MemoryStats.RSS || MemoryStats.Usage;

/** Gives the card's view, which starts the stream when it is first shown a running allocation.
 * @param {import("../core/visit.js").Visit} visit */
export function usageCard(visit) {
  /** @type {Api.Usage[]} */
  let samples = [];
  /** @type {AbortController | null} */
  let following = null;
  let failure = "";

  /** @param {string} id */
  function start(id) {
    following = new AbortController();
    follow(
      path`/v1/client/allocation/${id}/stats?follow=true`,
      AbortSignal.any([visit.signal, following.signal]),
      {
        line(line) {
          /** @type {Api.Usage} */
          const sample = JSON.parse(line);
          failure = "";
          if (sample.Timestamp)
            samples = [...samples.filter((old) => old.Timestamp > sample.Timestamp - KEPT), sample];
          visit.redraw();
        },
        failed: (error) => (failure = error.message),
      },
    );
  }

  /** @param {(usage: Api.Usage) => number} valueOf */
  const points = (valueOf) => samples.map((sample) => ({ time: sample.Timestamp, value: valueOf(sample) }));

  return (/** @type {Api.Allocation} */ allocation) => {
    if (allocation.ClientStatus === "running" && !following) start(allocation.ID);
    if (hasEnded(allocation)) following?.abort();
    if (!following) return null;
    const { CPU, MemoryMB } = allocation.Resources;
    return card(
      "Usage",
      { beside: muted("since this page was opened") },
      failure && padded(notice("warn", `The node sends no figures. ${failure}`)),
      h(
        "div.charts",
        null,
        lineChart({ name: "CPU", points: points(cpuOf), reserved: CPU, least: 10, format: megahertz }),
        lineChart({
          name: "Memory",
          points: points(memoryOf),
          reserved: MemoryMB * MEBIBYTE,
          least: MEBIBYTE,
          format: bytes,
        }),
      ),
    );
  };
}
