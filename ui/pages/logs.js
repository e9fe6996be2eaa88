/* A task's output, as it comes. */
import { go, to } from "../core/addresses.js";
import { h } from "../core/dom.js";
import { shortId, timeOf } from "../core/format.js";
import { LogTail } from "../core/log_tail.js";
import { allocationHead, tasksOf, watchAllocation } from "../parts/allocation_head.js";
import { code, link, muted, padded } from "../parts/layout.js";
import { empty, notice, whole } from "../parts/states.js";
import { hasEnded } from "../parts/status.js";
import { choice, listCard } from "../parts/table.js";

/** @import {Page, Visit} from "../core/visit.js" */

/** @param {LogTail} tail @param {Api.Allocation} allocation @param {string} task @param {string} type */
function output(tail, allocation, task, type) {
  const failure = tail.failure && padded(notice("warn", tail.failure));
  if (tail.blocks.length === 0) {
    const other = type === "stdout" ? "stderr" : "stdout";
    return (
      failure ||
      (tail.isOpen
        ? empty(`Nothing on ${type}${hasEnded(allocation) ? "" : " yet"}`, `Many programs log to ${other}.`)
        : h("p.loading", null, "Loading…"))
    );
  }
  const command = code(
    `muster alloc logs ${type === "stderr" ? "-stderr " : ""}${shortId(allocation.ID)} ${task}`,
  );
  return [
    failure,
    h(
      "div.log",
      { tabindex: 0, role: "region", "aria-label": `The ${type} of ${task}` },
      h(
        "div",
        null,
        tail.blocks.map(({ number, text }) => h("pre", { key: number }, text)),
      ),
    ),
    tail.isPartial && h("p.footnote", null, "This is the end of the log. For all of it: ", command),
  ];
}

/** @param {Visit} visit @param {import("../routes.js").Target} target @returns {Page} */
export function logsPage(visit, { id, task: named }) {
  const allocation = watchAllocation(visit, id);
  const type = visit.option("type") === "stderr" ? "stderr" : "stdout";
  /** @type {LogTail | undefined} */
  let tail;

  /** @param {Api.Allocation} value @param {string} task */
  function body(value, task) {
    if (!tasksOf(value).some((each) => each.Name === task))
      return empty(`It has no task "${task}"`, "Choose one above.");
    if (!timeOf(value.TaskStates?.[task]?.StartedAt)) {
      const title = hasEnded(value) ? `Task "${task}" never started` : `Task "${task}" has not started yet`;
      return empty(title, ["So it has no logs. ", link(to.allocation(id), "The overview"), " says why."]);
    }
    tail ??= new LogTail({ id, task, type }, visit.signal, visit.redraw);
    return output(tail, value, task, type);
  }

  /** @param {Api.Allocation} value */
  function view(value) {
    const names = tasksOf(value).map((each) => each.Name);
    const task = named || names[0];
    const show = (/** @type {string} */ name, /** @type {string} */ stream) =>
      go(`${to.logs(id, name)}?type=${stream}`);
    const filters = [
      muted("Task"),
      choice(
        "Task",
        task,
        names.map((name) => [name, name]),
        (name) => show(name, type),
      ),
      choice(
        "Stream",
        type,
        [
          ["stdout", "stdout"],
          ["stderr", "stderr"],
        ],
        (stream) => show(task, stream),
      ),
    ];
    return [allocationHead(visit, value, "Logs"), listCard(filters, body(value, task))];
  }

  return {
    title: () => `Logs of ${allocation.value?.Name ?? shortId(id)}`,
    view: () => whole(allocation, `allocation ${shortId(id)}`, view),
  };
}
