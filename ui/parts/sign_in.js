/* The form that takes a token. It stands in for whatever page was refused, and then loads that page. */
import { go, to } from "../core/addresses.js";
import { asApiError } from "../core/api.js";
import { h, instead } from "../core/dom.js";
import { session, signIn } from "../core/session.js";
import { code, field } from "./layout.js";

async function submit() {
  const input = /** @type {HTMLInputElement} */ (document.getElementById("secret"));
  try {
    await signIn(input.value.trim());
    go(location.pathname === to.token ? to.jobs : location.pathname + location.search);
  } catch (error) {
    session.refusal = asApiError(error).message;
    input.select();
  }
}

export function signInForm() {
  return h(
    "form.stack",
    { onsubmit: instead(submit) },
    h("p", null, "This cluster has ACLs. The token stays in this browser until you sign out."),
    field(
      "Secret ID",
      h("input", { id: "secret", autofocus: true, type: "password", required: true, autocomplete: "off" }),
    ),
    session.refusal && h("p.field-error", { role: "alert" }, session.refusal),
    h("button.primary", { type: "submit" }, "Sign in"),
    h("p.hint", null, "Or, where your shell has a token, run ", code("muster ui -authenticate"), "."),
  );
}
