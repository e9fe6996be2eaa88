/* One variable, or a new one. Its values are not in the document until they are asked for. */
import { to } from "../core/addresses.js";
import { ApiError, get, path, send } from "../core/api.js";
import { h, instead, withValue } from "../core/dom.js";
import { actionButton, confirmAction } from "../parts/confirm.js";
import { button, card, facts, field, muted, pageHead, when } from "../parts/layout.js";
import { notice, whole } from "../parts/states.js";
import { table } from "../parts/table.js";

/** @import {Page, Resource, Visit} from "../core/visit.js" */
/** @typedef {{name: string, value: string}} Item */
/** @typedef {{Path: string, Namespace: string, ModifyIndex: number, items: Item[]}} Draft An index of 0 is a new one. */

/** Writes only if nobody else has meanwhile. @param {string} method
 * @param {{Path: string, Namespace: string, ModifyIndex: number}} variable @param {object} [body] */
function change(method, { Path, Namespace, ModifyIndex }, body) {
  const conflict = ModifyIndex
    ? "Someone else has changed this variable since you began."
    : "That variable exists already.";
  return send(method, path`/v1/var/${Path}`, {
    query: { namespace: Namespace, cas: ModifyIndex },
    body,
  }).catch((/** @type {ApiError} */ error) =>
    Promise.reject(error.status === 409 ? new ApiError(409, `${conflict} Nothing was written.`) : error),
  );
}

/** @param {Visit} visit @param {Draft} draft */
async function save(visit, draft) {
  const names = draft.items.map((item) => item.name);
  const twice = names.find((name, at) => names.indexOf(name) !== at);
  if (twice) throw new Error(`Two items are named "${twice}".`);
  await change("PUT", draft, {
    Items: Object.fromEntries(draft.items.map(({ name, value }) => [name, value])),
  });
  visit.leadOn(to.variable(draft.Path, draft.Namespace));
}

/** @param {Visit} visit @param {Draft} draft @param {() => void} cancel */
function form(visit, draft, cancel) {
  /** @template {object} T @param {T} owner @param {keyof T} member */
  const bound = (owner, member) => ({
    value: owner[member],
    spellcheck: "false",
    autocomplete: "off",
    oninput: withValue((text) => {
      Object.assign(owner, { [member]: text });
      visit.hasUnsavedText = () => true;
      visit.redraw();
    }),
  });
  const setItems = (/** @type {Item[]} */ items) => {
    draft.items = items;
    visit.hasUnsavedText = () => true;
    visit.redraw();
  };
  const row = (/** @type {Item} */ item, /** @type {number} */ at) =>
    h(
      "div.item-row",
      null,
      field("Name", h("input", { required: true, ...bound(item, "name") })),
      field(
        "Value",
        h("textarea", { rows: Math.min(item.value.split("\n").length, 10), ...bound(item, "value") }),
      ),
      button("Remove", () => setItems(draft.items.toSpliced(at, 1)), {
        "aria-label": `Remove item ${at + 1}`,
      }),
    );
  const submit = () =>
    confirmAction(visit, {
      question: `Save "${draft.Path}"?`,
      consequence: "Templates that read it are rendered again, which may restart their tasks.",
      verb: "Save",
      perform: () => save(visit, draft),
      done: "The variable is saved.",
    });
  return h(
    "form.card.padded",
    { onsubmit: instead(submit) },
    draft.ModifyIndex === 0 &&
      h(
        "div.item-row",
        null,
        field("Namespace", h("input", { required: true, ...bound(draft, "Namespace") })),
        field("Path", h("input", { required: true, placeholder: "nomad/jobs/web", ...bound(draft, "Path") })),
      ),
    draft.items.map(row),
    h(
      "div.actions.spread",
      null,
      button("Add an item", () => setItems([...draft.items, { name: "", value: "" }])),
      h("span.actions", null, button("Cancel", cancel), h("button.primary", { type: "submit" }, "Save")),
    ),
  );
}

/** @param {Api.Variable} variable */
const itemsOf = (variable) => Object.entries(variable.Items).map(([name, value]) => ({ name, value }));

/** @param {Visit} visit @param {Api.Variable} variable @param {Set<string>} revealed */
function itemsCard(visit, variable, revealed) {
  const toggle = (/** @type {Item} */ { name }) => {
    const label = revealed.has(name) ? "Hide" : "Show";
    const onclick = () => {
      if (!revealed.delete(name)) revealed.add(name);
      visit.redraw();
    };
    return button(label, onclick, { key: "toggle", class: "small", "aria-label": `${label} ${name}` });
  };
  return card(
    "Items",
    {},
    table(itemsOf(variable), (item) => item.name, [
      ["Name", (item) => h("span.name", null, item.name)],
      ["Value", (item) => (revealed.has(item.name) ? h("pre", null, item.value) : muted("••••••••")), "rest"],
      ["", toggle, "tight number"],
    ]),
  );
}

/** @param {Visit} visit @param {Api.Variable} variable */
function deleteButton(visit, variable) {
  return actionButton(visit, "Delete", {
    question: `Delete "${variable.Path}"?`,
    consequence: "Its items are gone for good.",
    verb: "Delete the variable",
    isHarmful: true,
    perform: () => change("DELETE", variable).then(() => visit.leadOn(to.variables)),
    done: "The variable is deleted.",
  });
}

/** @type {[string, string][]} */
const TRAIL = [["Variables", to.variables]];

/** @param {Visit} visit @param {import("../routes.js").Target} target @returns {Page} */
export function newVariablePage(visit, { namespace }) {
  const draft = {
    Path: visit.option("path"),
    Namespace: namespace,
    ModifyIndex: 0,
    items: [{ name: "", value: "" }],
  };
  return {
    title: () => "New variable",
    view: () => [
      pageHead({ trail: TRAIL, title: "New variable" }),
      form(visit, draft, () => visit.leadOn(to.variables)),
    ],
  };
}

/** @param {Visit} visit @param {import("../routes.js").Target} target @returns {Page} */
export function variablePage(visit, { id, namespace }) {
  visit.watch(namespace, [`Variable:${id}`]);
  /** @type {Resource<Api.Variable>} */
  const variable = visit.live(() => get(path`/v1/var/${id}`, { namespace }));
  const revealed = new Set();
  /** @type {Draft | null} */
  let draft = null;

  /** @param {Api.Variable} stored */
  function view(stored) {
    const edit = button("Edit", () => {
      draft = { ...stored, items: itemsOf(stored) };
      visit.redraw();
    });
    const about = facts([
      ["Namespace", namespace],
      ["Changed", when(stored.ModifyTime)],
    ]);
    const isStale = draft && draft.ModifyIndex !== stored.ModifyIndex;
    return [
      pageHead({ trail: TRAIL, title: id, about, actions: !draft && [edit, deleteButton(visit, stored)] }),
      isStale && notice("warn", "Someone else has changed this variable. Cancel your edit to see theirs."),
      draft
        ? form(visit, draft, () => visit.leadOn(to.variable(id, namespace)))
        : itemsCard(visit, stored, revealed),
    ];
  }

  return { title: () => id, view: () => whole(variable, `variable "${id}"`, view) };
}
