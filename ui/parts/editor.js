/* A text area for code, with line numbers for finding what an error names. Tab leaves it, as anywhere. */
import { h, withValue } from "../core/dom.js";

/** @param {{label: string, text: string, changed: (text: string) => void, submit?: () => void, placeholder?: string, leastLines?: number}} options */
export function editor({ label, text, changed, submit, placeholder, leastLines = 12 }) {
  const count = text.split("\n").length;
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit?.();
  };
  return h(
    "div.editor",
    null,
    h(
      "pre.line-numbers",
      { "aria-hidden": true },
      Array.from({ length: count }, (_, at) => at + 1).join("\n"),
    ),
    h("textarea", {
      "aria-label": label,
      rows: Math.max(count + 1, leastLines),
      wrap: "off",
      spellcheck: "false",
      autocapitalize: "off",
      placeholder,
      value: text,
      oninput: withValue(changed),
      onkeydown,
    }),
  );
}
