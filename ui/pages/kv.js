/* The built-in catalog's keys and values. */
import { to } from "../core/addresses.js";
import { ApiError, bytesOf, callForText, get, path, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes } from "../core/format.js";
import { session } from "../core/session.js";
import { actionButton } from "../parts/confirm.js";
import { editor } from "../parts/editor.js";
import { icon } from "../parts/icons.js";
import { button, card, code, field, link, muted, padded, pageHead } from "../parts/layout.js";
import { empty, notice, whole } from "../parts/states.js";
import { listCard, pagedTable, searchBox } from "../parts/table.js";

/** @import {Page, Resource, Visit} from "../core/visit.js" */
/** @import {Target} from "../routes.js" */
/** @typedef {{text: string | null, size: number, index: number, flags: string}} Pair The text is null for other bytes. */
/** @typedef {{text: string, base: Pair}} Draft */

/** @param {string} key */
function trailOf(key) {
  const folders = key.replace(/\/$/, "").split("/").slice(0, -1);
  /** @type {[string, string][]} */
  const steps = folders.map((name, at) => [name, to.kv(`${folders.slice(0, at + 1).join("/")}/`)]);
  return [/** @type {[string, string]} */ (["KV", to.kv("")]), ...steps];
}

/** @returns {Page} */
function consulHasThem() {
  const address = session.settings.Consul.BaseUIURL;
  const where = /^https?:\/\//.test(address) ? link(address, "Consul's own page") : "Consul's own page";
  const text = [
    "This cluster uses a real Consul, so templates read its KV store. Use ",
    where,
    " or ",
    code("consul kv"),
    ". Secrets belong in ",
    link(to.variables, "variables"),
    ".",
  ];
  return {
    title: () => "KV",
    view: () => [pageHead({ title: "KV" }), listCard(null, empty("The keys are in Consul", text))],
  };
}

/** Writes only if the key's index is still `cas`. @param {string} method @param {string} key
 * @param {{cas: number, flags?: string}} query @param {string} [body] */
async function change(method, key, query, body) {
  if (await send(method, path`/v1/kv/${key}`, { query, body })) return;
  throw new ApiError(
    409,
    query.cas
      ? "Someone else has changed this key since you began. Nothing was written."
      : "That key exists already.",
  );
}

/** @param {Visit} visit @param {string} folder */
function newKeyButton(visit, folder) {
  return actionButton(
    visit,
    [icon("plus"), "New key"],
    {
      question: "New key",
      consequence: "Every job can read every key. Keep secrets in variables.",
      fields: [
        field("Key", h("input", { name: "key", required: true, value: folder }), "Slashes make folders."),
        field("Value", h("textarea", { name: "value", rows: 5 })),
      ],
      verb: "Create",
      async perform(form) {
        const key = String(form.get("key")).replace(/^\/+/, "");
        await change("PUT", key, { cas: 0 }, String(form.get("value")));
        visit.leadOn(to.kv(key));
      },
      done: "The key is created.",
    },
    { class: "primary" },
  );
}

/** @param {Visit} visit @param {Target} target @returns {Page} */
export function kvFolderPage(visit, { id: folder }) {
  if (session.settings.UsesConsul) return consulHasThem();
  visit.watch("*", ["KV"]);
  /** @type {Resource<string[]>} */
  const keys = visit.live(() =>
    get(path`/v1/kv/${folder}`, { keys: true, separator: "/" }).catch((/** @type {ApiError} */ error) =>
      error.status === 404 ? [] : Promise.reject(error),
    ),
  );
  const entry = (/** @type {string} */ key) =>
    h("a.name", { href: to.kv(key) }, icon(key.endsWith("/") ? "folder" : "file"), key.slice(folder.length));

  /** @param {string[]} names */
  function list(names) {
    if (names.length === 0)
      return listCard(
        null,
        empty("No keys here", ["A task's template reads one with ", code('{{ key "app/colour" }}'), "."]),
      );
    return listCard(
      searchBox(visit, "Filter by name"),
      pagedTable(visit, names, String, (key) => [key.slice(folder.length)], [["Key", entry]]),
    );
  }

  return {
    title: () => folder || "KV",
    view: () =>
      whole(keys, "the keys", (all) => [
        pageHead({
          trail: folder ? trailOf(folder) : undefined,
          title: folder || "KV",
          actions: newKeyButton(visit, folder),
        }),
        list(all.filter((key) => key !== folder)),
      ]),
  };
}

/** @param {string} key @returns {Promise<Pair>} */
async function readPair(key) {
  const json = await callForText("GET", path`/v1/kv/${key}`);
  /** @type {[{Value: string | null, ModifyIndex: number}]} */
  const [{ Value, ModifyIndex }] = JSON.parse(json);
  const value = bytesOf(Value ?? "");
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(value);
  const flags = /"Flags":(\d+)/.exec(json)?.[1] ?? "0"; // As text, since it has 64 bits.
  const isText = !text.includes("\ufffd") && !text.includes("\0");
  return { text: isText ? text : null, size: value.length, index: ModifyIndex, flags };
}

/** @param {Visit} visit @param {Target} target @returns {Page} */
export function kvKeyPage(visit, { id: key }) {
  if (session.settings.UsesConsul) return consulHasThem();
  visit.watch("*", [`KV:${key}`]);
  const pair = visit.live(() => readPair(key));
  /** @type {Draft | null} */
  let draft = null;
  visit.hasUnsavedText = () => draft !== null;

  /** @param {Draft | null} next */
  function setDraft(next) {
    draft = next;
    if (!next) pair.refreshNow(); // It may be gone.
    visit.redraw();
  }

  /** A text area turns every line end into LF. @param {string} text @param {Pair} base */
  function saveButton(text, base) {
    const value = base.text?.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text;
    return actionButton(
      visit,
      "Save",
      {
        question: `Save "${key}"?`,
        consequence: "Templates that read it are rendered again, which may restart their tasks.",
        verb: "Save",
        perform: () =>
          change("PUT", key, { cas: base.index, flags: base.flags }, value).then(() => setDraft(null)),
        done: "The key is saved.",
      },
      { class: "primary" },
    );
  }

  /** @param {Pair} stored */
  function view(stored) {
    const remove = actionButton(visit, "Delete", {
      question: `Delete "${key}"?`,
      consequence: "That cannot be undone.",
      verb: "Delete the key",
      isHarmful: true,
      perform: () =>
        change("DELETE", key, { cas: stored.index }).then(() =>
          visit.leadOn(to.kv(key.replace(/[^/]*$/, ""))),
        ),
      done: "The key is deleted.",
    });
    const actions = draft && [button("Discard", () => setDraft(null)), saveButton(draft.text, draft.base)];
    return [
      pageHead({ trail: trailOf(key), title: key, actions: remove }),
      card(
        "Value",
        { beside: muted(bytes(stored.size)), actions },
        draft &&
          draft.base.index !== stored.index &&
          padded(notice("warn", "Someone else has changed this key. Discard your edit to see theirs.")),
        stored.text === null
          ? empty("This value is not text", ["Read it with ", code(`muster kv get ${key}`), "."])
          : editor({
              label: "Value",
              text: draft?.text ?? stored.text,
              changed: (text) => setDraft({ text, base: draft?.base ?? stored }),
            }),
      ),
    ];
  }

  return { title: () => key, view: () => whole(pair, `key "${key}"`, view) };
}
