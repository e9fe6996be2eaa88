/* Who is signed in. */
import { go, to } from "../core/addresses.js";
import { h } from "../core/dom.js";
import { dateAndClock, timeOf } from "../core/format.js";
import { session, signOut } from "../core/session.js";
import { button, code, facts, tags } from "../parts/layout.js";
import { signInForm } from "../parts/sign_in.js";
import { lonePanel } from "../parts/states.js";

/** @param {Api.Token} token */
function details(token) {
  const expiry = timeOf(token.ExpirationTime);
  const leave = () => {
    signOut();
    go(to.token);
  };
  return lonePanel(
    "Signed in",
    facts([
      ["Name", token.Name],
      ["Type", token.Type],
      ["Expires", expiry ? dateAndClock(expiry) : "never"],
      ["Accessor ID", code(token.AccessorID)],
      ["Policies", Boolean(token.Policies?.length) && tags(token.Policies)],
      ["Roles", Boolean(token.Roles?.length) && tags(token.Roles?.map((role) => role.Name) ?? [])],
    ]),
    button("Sign out", leave),
  );
}

/** @returns {import("../core/visit.js").Page} */
export function tokenPage() {
  function view() {
    if (!session.settings.HasACLs)
      return lonePanel(
        "No token is needed",
        h(
          "p",
          null,
          "This agent has no ",
          code("acl { enabled = true }"),
          ", so whoever can reach it may do anything.",
        ),
      );
    return session.token ? details(session.token) : lonePanel("Sign in", signInForm());
  }
  return { title: () => (session.token ? "Token" : "Sign in"), view };
}
