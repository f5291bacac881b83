const css = require("@eslint/css").default;
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["**/vendor"] },
  {
    ...js.configs.recommended,
    files: ["**/*.js"],
    languageOptions: { sourceType: "commonjs", globals: globals.node },
  },
  // These run in the page.
  { files: ["**/tests/report/*.js"], languageOptions: { globals: globals.browser } },
  {
    // The report's scripts share one scope, whose names `tsc` checks.
    files: ["**/html/page/*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
  {
    ...css.configs.recommended,
    files: ["**/*.css"],
    language: "css/css",
    rules: {
      ...css.configs.recommended.rules,
      // The themes are in one file, and scripts set the rest.
      "css/no-invalid-properties": ["error", { allowUnknownVariables: true }],
    },
  },
];
