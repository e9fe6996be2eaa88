/* One allocation: why it is as it is, its timeline, its usage, its tasks and its checks. */
import { timelineChart } from "../charts/timeline.js";
import { to } from "../core/addresses.js";
import { h } from "../core/dom.js";
import { DAY, MILLISECOND, mebibytes, megahertz, now, shortId, timeOf } from "../core/format.js";
import { allocationHead, restartAction, tasksOf, watchAllocation } from "../parts/allocation_head.js";
import { actionButton } from "../parts/confirm.js";
import { instanceList } from "../parts/instances.js";
import { card, muted, when } from "../parts/layout.js";
import { whole } from "../parts/states.js";
import { badge, hasEnded } from "../parts/status.js";
import { table } from "../parts/table.js";
import { usageCard } from "../parts/usage.js";
import { eventsCard, readAccount, whyCard } from "../parts/why.js";

/** @import {Page, Visit} from "../core/visit.js" */

/** @param {Api.TaskState | undefined} state */
function taskState(state) {
  if (state?.State !== "dead") return state?.State ?? "pending";
  return state.Failed ? "failed" : "complete";
}

/** @param {Visit} visit @param {Api.Allocation} allocation */
function tasksCard(visit, allocation) {
  const stateOf = (/** @type {Api.Task} */ task) => allocation.TaskStates?.[task.Name];
  const startOf = (/** @type {Api.Task} */ task) => timeOf(stateOf(task)?.StartedAt);
  const actions = (/** @type {Api.Task} */ task) =>
    h(
      "span.actions",
      null,
      h(
        "a.button.small",
        { href: to.logs(allocation.ID, task.Name), "aria-label": `Logs of ${task.Name}` },
        "Logs",
      ),
      stateOf(task)?.State === "running" &&
        actionButton(visit, "Restart", restartAction(allocation, task.Name), {
          class: "small",
          "aria-label": `Restart ${task.Name}`,
        }),
    );
  return card(
    "Tasks",
    {},
    table(tasksOf(allocation), (task) => task.Name, [
      ["Task", (task) => h("span.name", null, task.Name)],
      ["State", (task) => badge(taskState(stateOf(task))), "tight"],
      ["Driver", (task) => task.Driver, "wide"],
      [
        "Reserves",
        (task) => `${megahertz(task.Resources.CPU)}, ${mebibytes(task.Resources.MemoryMB)}`,
        "wide",
      ],
      ["Restarts", (task) => stateOf(task)?.Restarts ?? 0, "wide number"],
      [
        "Started",
        (task) => (startOf(task) ? when(startOf(task)) : muted(hasEnded(allocation) ? "never" : "not yet")),
        "wide",
      ],
      ["", actions, "number"],
    ]),
  );
}

/** The end of a grace changes the answer without an event, so it is read once more then.
 * @param {Visit} visit @param {string} id */
function liveAccount(visit, id) {
  let timer = 0;
  const account = visit.live(async () => {
    const value = await readAccount("allocation", id);
    const ahead = (value.Spans ?? []).map((span) => span.End - now()).filter((wait) => wait > 0);
    clearTimeout(timer);
    if (ahead.length > 0)
      timer = setTimeout(() => account.refresh(), Math.min(...ahead, DAY) / MILLISECOND + 100);
    return value;
  });
  return account;
}

/** @param {Visit} visit @param {import("../routes.js").Target} target @returns {Page} */
export function allocationPage(visit, { id }) {
  const allocation = watchAllocation(visit, id);
  const account = liveAccount(visit, id);
  const usage = usageCard(visit);

  /** @param {Api.Allocation} value */
  function view(value) {
    const { Spans, Timeline, Instances } = account.value ?? {};
    return [
      allocationHead(visit, value, "Overview"),
      whyCard(account, id),
      Spans?.length ? card("Timeline", {}, timelineChart(Spans, Timeline ?? [], now())) : null,
      usage(value),
      tasksCard(visit, value),
      Instances?.length ? card("Services and checks", {}, instanceList(Instances, value.Namespace)) : null,
      eventsCard(visit, account, id),
    ];
  }

  return {
    title: () => allocation.value?.Name ?? "Allocation",
    view: () => whole(allocation, `allocation ${shortId(id)}`, view),
  };
}
