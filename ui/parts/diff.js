/* The difference between two versions of a job. Each line has a sign as well as a colour. */
import { h } from "../core/dom.js";
import { HOUR, MILLISECOND, MINUTE, SECOND } from "../core/format.js";

/** @import {Content, View} from "../core/dom.js" */

/** @type {Record<string, string>} */
const SIGNS = { Added: "+", Deleted: "−", Edited: "~" };
/* Unchanged fields are left out, but for those that say which service, check or port is meant. */
const NAMING_FIELDS = ["Name", "Label", "DestPath"];
const DURATION_FIELD = /^([A-Z]\w*)?(Deadline|Delay|Disconnect|Grace|Interval|Splay|Stagger|Time|Timeout)$/;
const UNITS = Object.entries({ h: HOUR, m: MINUTE, s: SECOND, ms: MILLISECOND });

/** As a job file would write it, where that is exact. @param {string} nanoseconds */
function durationText(nanoseconds) {
  const length = Number(nanoseconds);
  const unit = UNITS.find(([, size]) => length > 0 && length % size === 0);
  return unit ? `${length / unit[1]}${unit[0]}` : nanoseconds;
}

/** @param {string} type @param {number} depth @param {Content} content @param {string[] | null} [notes] */
function line(type, depth, content, notes) {
  return h(
    "div.diff-line",
    { class: type.toLowerCase(), style: { "--depth": String(depth) } },
    h("span.sign", { role: "img", "aria-label": type === "None" ? "unchanged" : type }, SIGNS[type]),
    h(
      "span.diff-text",
      null,
      content,
      notes?.map((note) => [" ", h("span.tag", null, note)]),
    ),
  );
}

/** @param {Api.FieldDiff} field @param {number} depth */
function fieldLine({ Type, Name, Old, New, Annotations }, depth) {
  const quote = (/** @type {string} */ text) => `"${DURATION_FIELD.test(Name) ? durationText(text) : text}"`;
  const value =
    Type === "Edited" ? [h("del", null, quote(Old)), " → ", h("ins", null, quote(New))] : quote(New || Old);
  return line(Type, depth, [`${Name}: `, value], Annotations);
}

/** A block that comes or goes whole lists every setting that it leaves at zero, which says nothing.
 * @param {Api.FieldDiff} field @param {Api.Diff} block */
function isTelling({ Type, Name, Old, New }, block) {
  if (Type === "None") return NAMING_FIELDS.includes(Name);
  const isSetting = /^[A-Z]\w*$/.test(Name) && Name !== block.Name && Name !== "Count";
  return block.Type === "Edited" || !isSetting || !["", "0", "false"].includes(New || Old);
}

/** @param {Api.Diff} diff @param {string} heading @param {number} depth @returns {View[]} */
function blockLines(diff, heading, depth) {
  if (diff.Type === "None") return [];
  const inner = depth + 1;
  return [
    line(diff.Type, depth, h("b", null, heading), diff.Annotations),
    ...(diff.Fields ?? []).filter((field) => isTelling(field, diff)).map((field) => fieldLine(field, inner)),
    ...(diff.Objects ?? []).flatMap((object) => blockLines(object, object.Name ?? "", inner)),
    ...(diff.TaskGroups ?? []).flatMap((group) => blockLines(group, `Group "${group.Name}"`, inner)),
    ...(diff.Tasks ?? []).flatMap((task) => blockLines(task, `Task "${task.Name}"`, inner)),
  ];
}

/** @param {Api.Diff} diff */
export function diffView(diff) {
  if (diff.Type === "None") return h("p.footnote", null, "The job's definition does not change.");
  return h("div.diff", null, blockLines(diff, `Job "${diff.ID}"`, 0));
}
