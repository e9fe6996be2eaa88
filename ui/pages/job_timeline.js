/* Everything that was decided about a job and happened to it, in order. */
import { jobHead, watchJob } from "../parts/job_head.js";
import { card } from "../parts/layout.js";
import { part, whole } from "../parts/states.js";
import { moments, readAccount, whyCard } from "../parts/why.js";

/** @import {Page, Visit} from "../core/visit.js" */

/** @param {Visit} visit @param {import("../routes.js").Target} target @returns {Page} */
export function jobTimelinePage(visit, target) {
  const data = watchJob(visit, target);
  const account = visit.live(() => readAccount("job", target.id, target.namespace));
  return {
    title: () => `Timeline of ${target.id}`,
    view: () =>
      whole(data, `job "${target.id}"`, (value) => [
        jobHead(visit, value, "Timeline"),
        whyCard(account),
        card(
          "Events",
          {},
          part(account, (known) => moments(known, 0)),
        ),
      ]),
  };
}
