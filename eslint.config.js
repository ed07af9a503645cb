import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["services/admin/page/uplot/", "dist/", "bin/", ".tools/", ".vacancy/"] },
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.browser, uPlot: "readonly" } } },
  { files: ["e2e/testdata/*.js"], languageOptions: { globals: { load: "readonly", test: "readonly" } } },
  { files: ["e2e/bench/*.js"], languageOptions: { globals: { __ENV: "readonly", __VU: "readonly", __ITER: "readonly" } } },
];
