import { chmodSync } from "node:fs";
import { defineConfig } from "vite";

// Node takes about half a millisecond to load a module, and a command needs hundreds, so they are joined.

export default defineConfig({
  logLevel: "warn",
  // Every command loads the first three. The last must see the same zod as our schemas.
  ssr: { noExternal: ["zod", "commander", "safe-stable-stringify", "fastify-type-provider-zod"] },
  plugins: [{ name: "executable", writeBundle: () => chmodSync("dist/cli/main.js", 0o755) }],
  build: {
    ssr: true,
    target: "node20",
    license: { fileName: "licenses.md" },
    rolldownOptions: {
      // Code is two folders below the package's root, as in src, and a thread's is beside the code that starts it.
      input: {
        index: "src/index.ts",
        "cli/main": "src/cli/main.ts",
        "parts/reading-thread": "src/app/threads/reading-thread.ts",
        "parts/evidence-jobs": "src/service/api/evidence-jobs.ts",
      },
      output: {
        chunkFileNames: "parts/[name]-[hash].js",
        // Left alone, what several commands share is cut into dozens of parts. A group takes its imports along.
        codeSplitting: {
          groups: [
            {
              name: "base",
              test: /src\/(model\/([\w-]+|answers\/names)|cli\/output|map\/tables|acs\/(json|protocol))\.ts/,
              priority: 4,
            },
            { name: "rules", test: /src\/audit\/rules\//, priority: 3 },
            { name: "settings", test: /src\/app\/(config\/|open\.ts)|node_modules\/zod\//, priority: 2 },
            { name: "queries", test: /src\/(app\/query\/(open|session)|cli\/query\/(?!csv))/, priority: 1 },
          ],
        },
      },
    },
  },
});
