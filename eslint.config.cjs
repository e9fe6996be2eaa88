/* For ui/. The type checker finds undefined names. */
const { configs } = require("@eslint/js");

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

module.exports = [
  {
    files: ["ui/**/*.js"],
    rules: {
      ...configs.recommended.rules,
      "no-undef": "off",
      eqeqeq: "error",
      "no-console": "error",
      "no-eval": "error",
      "no-new-func": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...MARKUP.map((property) => ({ property, message: "Text must never become markup: use h()." })),
      ],
    },
  },
];
