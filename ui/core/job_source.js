/* A job as text: where an edit starts from, and the calls that plan and run it.
 *
 * A parsed job stays JSON text on its way back to the agent, since JavaScript would round its largest numbers. */
import { callForText, get, path, send } from "./api.js";

/** @typedef {{text: string, variables: string, isHcl1: boolean}} Source */
/** @typedef {Api.JobName & {source: Source, json: string, plan: Api.Plan}} Proposal */

/** The -var flags of a submission join its variables file, and win over it as they did. @param {Api.Submission} submission */
function variablesOf({ Variables, VariableFlags }) {
  const flags = new Map(Object.entries(VariableFlags ?? {}));
  const literal = (/** @type {string} */ value) =>
    /^[[{]/.test(value) ? value : JSON.stringify(value).replace(/([$%])\{/g, "$1$1{");
  const kept = Variables.split("\n").filter((line) => !flags.has(line.split("=")[0].trimEnd()));
  return [...kept, ...[...flags].map(([name, value]) => `${name} = ${literal(value)}`)]
    .join("\n")
    .trimStart();
}

/** The file that was last submitted, or the job as JSON if none was kept or `asJson` says so.
 * @param {string} id @param {string} namespace @param {boolean} asJson
 * @returns {Promise<{source: Source, version: number | null}>} The version is the file's. */
export async function readSource(id, namespace, asJson) {
  /** @type {Api.Submission | null} */
  const file = asJson ? null : await get(path`/v1/job/${id}/submission`, { namespace, version: "latest" });
  if (file)
    return {
      source: { text: file.Source, variables: variablesOf(file), isHcl1: file.Format === "hcl1" },
      version: file.Version,
    };
  const text = await callForText("GET", path`/v1/job/${id}`, { query: { namespace, pretty: true } });
  return { source: { text, variables: "", isHcl1: false }, version: null };
}

/** @param {Source} source @param {string} namespace For a job that names none. @returns {Promise<Proposal>} */
export async function planSource(source, namespace) {
  const body = { JobHCL: source.text, Variables: source.variables, HCLv1: source.isHcl1 };
  const json = await callForText("POST", "/v1/jobs/parse", { query: { namespace }, body });
  /** @type {Api.JobName} */
  const job = JSON.parse(json);
  const name = { ID: job.ID, Namespace: job.Namespace || namespace };
  const options = { query: { namespace: name.Namespace }, body: `{"Diff":true,"Job":${json}}` };
  return { ...name, source, json, plan: await send("POST", path`/v1/job/${job.ID}/plan`, options) };
}

/** Fails if the job has changed since the plan. @param {Proposal} proposal */
export function runProposal({ Namespace, source, json, plan }) {
  const format = source.isHcl1 ? "hcl1" : source.text.trimStart().startsWith("{") ? "json" : "hcl2";
  const submission = JSON.stringify({ Source: source.text, Variables: source.variables, Format: format });
  const body = `{"EnforceIndex":true,"JobModifyIndex":${plan.JobModifyIndex},"Submission":${submission},"Job":${json}}`;
  return send("POST", "/v1/jobs", { query: { namespace: Namespace }, body });
}
