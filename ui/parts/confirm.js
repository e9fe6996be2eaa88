/* Asks before anything is changed, and says what came of it. */
import { asApiError } from "../core/api.js";
import { draw, h, instead } from "../core/dom.js";
import { icon } from "./icons.js";
import { button } from "./layout.js";
import { notice } from "./states.js";

/** @import {Content} from "../core/dom.js" */
/** @import {Visit} from "../core/visit.js" */
/**
 * @typedef {object} Action
 * @property {string} question
 * @property {Content} consequence
 * @property {string} verb On the button that does it.
 * @property {boolean} [isHarmful]
 * @property {Content} [fields]
 * @property {(form: FormData) => Promise<unknown>} perform
 * @property {string} done
 */

const TOAST_MS = 5000;

/** @param {string} text @param {"good" | "bad"} [tone] */
export function toast(text, tone = "good") {
  const element = document.createElement("p");
  draw(element, icon(tone), text);
  document.getElementById("toasts")?.replaceChildren(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/** @param {string} name @param {string} label */
export function checkbox(name, label) {
  return h("label.check", null, h("input", { type: "checkbox", name }), label);
}

/** A refusal is shown in the dialog, which stays open. Focus starts on a field, or else on Cancel.
 * @param {Visit} visit @param {Action} action */
export function confirmAction(visit, action) {
  const dialog = document.createElement("dialog");
  let isWorking = false;
  let failure = "";

  async function perform() {
    if (isWorking) return;
    const form = new FormData(dialog.querySelector("form") ?? undefined);
    isWorking = true;
    show();
    try {
      await action.perform(form);
      dialog.close();
      toast(action.done);
      visit.refreshNow();
    } catch (error) {
      failure = asApiError(error).message;
      isWorking = false;
      if (dialog.open) show();
      else toast(failure, "bad");
    }
  }

  function show() {
    const kind = action.isHarmful ? "harmful" : "primary";
    draw(
      dialog,
      h(
        "form.stack",
        { onsubmit: instead(perform) },
        h("h2", { id: "question" }, action.question),
        h("p", { id: "consequence" }, action.consequence),
        action.fields,
        failure && notice("bad", failure),
        h(
          "div.actions",
          null,
          // What has been sent cannot be called back.
          button(isWorking ? "Close" : "Cancel", () => dialog.close(), { key: "cancel" }),
          h("button", { type: "submit", class: kind, "aria-disabled": isWorking }, action.verb),
        ),
      ),
    );
  }

  dialog.setAttribute("aria-labelledby", "question");
  dialog.setAttribute("aria-describedby", "consequence");
  dialog.onclose = () => dialog.remove();
  show();
  document.body.append(dialog);
  dialog.showModal();
}

/** A button that asks first. @param {Visit} visit @param {Content} label @param {Action} action @param {import("../core/dom.js").Props} [props] */
export function actionButton(visit, label, action, props) {
  return button(label, () => confirmAction(visit, action), {
    class: action.isHarmful && "wary",
    "aria-haspopup": "dialog",
    ...props,
  });
}
