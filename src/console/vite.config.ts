import { defineConfig } from "vite";

export default defineConfig({
  // The server sets the page's <base>, as a proxy may put the console under a path.
  base: "./",
  logLevel: "warn",
  build: {
    outDir: "../../dist/console",
    emptyOutDir: true,
    target: ["chrome123", "firefox125", "safari17.5"],
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    modulePreload: false,
    license: { fileName: "licenses.md" },
  },
});
