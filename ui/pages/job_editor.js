/* Writing a job or editing one. It can be run only after its plan has been shown. */
import { to } from "../core/addresses.js";
import { asApiError } from "../core/api.js";
import { h } from "../core/dom.js";
import { planSource, readSource, runProposal } from "../core/job_source.js";
import { toast } from "../parts/confirm.js";
import { diffView } from "../parts/diff.js";
import { editor } from "../parts/editor.js";
import { jobHead, watchJob } from "../parts/job_head.js";
import { button, card, link, muted, padded, pageHead } from "../parts/layout.js";
import { planOutcome } from "../parts/plan.js";
import { notice, part, whole } from "../parts/states.js";

/** @import {Proposal, Source} from "../core/job_source.js" */
/** @import {Page, Visit} from "../core/visit.js" */
/** @import {Target} from "../routes.js" */

const EXAMPLE = `job "hello" {
  group "hello" {
    task "clock" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "while sleep 1; do date; done"]
      }
    }
  }
}
`;

class Draft {
  /** @type {Proposal | null} */
  proposal = null;
  failure = "";
  isWorking = false;

  /** @param {Visit} visit @param {string} namespace @param {Source} original */
  constructor(visit, namespace, original) {
    this.visit = visit;
    this.namespace = namespace;
    this.source = original;
    visit.hasUnsavedText = () =>
      this.source.text !== original.text || this.source.variables !== original.variables;
  }

  /** @param {Partial<Source>} change */
  edit(change) {
    this.source = { ...this.source, ...change };
    this.proposal = null;
    this.visit.redraw();
  }

  /** @param {() => Promise<void>} step */
  async #attempt(step) {
    if (this.isWorking) return;
    this.isWorking = true;
    this.failure = "";
    this.visit.redraw();
    await step().catch((error) => (this.failure = asApiError(error).message));
    this.isWorking = false;
    this.visit.redraw();
    setTimeout(() => document.getElementById("outcome")?.focus());
  }

  plan() {
    return this.#attempt(async () => {
      this.proposal = null;
      const proposal = await planSource(this.source, this.namespace);
      if (proposal.source === this.source) this.proposal = proposal;
    });
  }

  /** @param {Proposal} proposal */
  run(proposal) {
    return this.#attempt(async () => {
      await runProposal(proposal);
      toast(`Job "${proposal.ID}" is submitted.`);
      this.visit.leadOn(to.job(proposal.ID, proposal.Namespace));
    });
  }
}

/** @param {Draft} draft */
function fileButton(draft) {
  const onchange = async (/** @type {Event} */ event) => {
    const input = /** @type {HTMLInputElement} */ (event.target);
    const file = input.files?.[0];
    if (file) draft.edit({ text: await file.text(), isHcl1: false });
    input.value = ""; // Or choosing the same file again would be no change.
  };
  return h("label.button", null, "Open a file", h("input.unseen", { type: "file", onchange }));
}

/** @param {Draft} draft */
function sourceCard(draft) {
  const { text, variables } = draft.source;
  const submit = () => draft.plan();
  const actions = [
    !text && button("Use an example", () => draft.edit({ text: EXAMPLE })),
    fileButton(draft),
    button("Plan", submit, {
      class: !draft.proposal && "primary",
      "aria-disabled": draft.isWorking,
      title: "Ctrl+Enter",
    }),
  ];
  return card(
    "Job file",
    { beside: muted("HCL or JSON"), actions },
    editor({
      label: "Job file",
      text,
      submit,
      placeholder: "Paste a Nomad job file here.",
      leastLines: 18,
      changed: (value) => draft.edit({ text: value }),
    }),
    h(
      "details",
      null,
      h("summary", null, "Values of its variables", variables.trim() && muted(" (set)")),
      editor({
        label: "Variables",
        text: variables,
        submit,
        placeholder: 'name = "value"',
        leastLines: 4,
        changed: (value) => draft.edit({ variables: value }),
      }),
    ),
  );
}

/** @param {Draft} draft */
function planCard(draft) {
  const { proposal, failure } = draft;
  const run =
    proposal &&
    button("Run", () => draft.run(proposal), { class: "primary", "aria-disabled": draft.isWorking });
  const hint =
    "Plan shows here what would change, and where it would run. Nothing changes until you then press Run.";
  return h(
    "div.outcome",
    { id: "outcome", tabindex: -1 },
    card(
      "Plan",
      { beside: proposal && muted(`${proposal.ID} in ${proposal.Namespace}`), actions: run },
      failure && padded(notice("bad", h("pre", null, failure))),
      proposal && [planOutcome(proposal.plan), diffView(proposal.plan.Diff)],
      !proposal && !failure && h("p.footnote", null, draft.isWorking ? "Planning…" : hint),
    ),
  );
}

/** @param {Draft} draft */
const workbench = (draft) => h("div.workbench", null, sourceCard(draft), planCard(draft));

/** @param {Visit} visit @param {Target} target @returns {Page} */
export function newJobPage(visit, { namespace }) {
  const draft = new Draft(visit, namespace, { text: "", variables: "", isHcl1: false });
  return {
    title: () => "Run a job",
    view: () => [pageHead({ trail: [["Jobs", to.jobs]], title: "Run a job" }), workbench(draft)],
  };
}

/** @param {Visit} visit @param {Target} target @returns {Page} */
export function editJobPage(visit, target) {
  const { id, namespace } = target;
  const data = watchJob(visit, target);
  const asJson = visit.option("view") === "json";
  const start = visit.once(async () => {
    const { source, version } = await readSource(id, namespace, asJson);
    return { draft: new Draft(visit, namespace, source), version };
  });

  /** @param {number | null} version @param {Api.Job} job */
  function provenance(version, job) {
    if (version === null)
      return !asJson && notice("note", "No file was kept with this job, so this is its JSON.");
    const json = link(`${to.job(id, namespace)}/definition?view=json`, "edit the current version as JSON");
    return (
      version !== job.Version &&
      notice(
        "warn",
        `This is the file of version ${version}, and the job is at version ${job.Version}. The plan shows what running it would undo. You can also `,
        json,
        ".",
      )
    );
  }

  return {
    title: () => `Definition of ${id}`,
    view: () =>
      whole(data, `job "${id}"`, (value) => [
        jobHead(visit, value, "Definition"),
        part(start, ({ draft, version }) => [provenance(version, value.job), workbench(draft)]),
      ]),
  };
}
