import { writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { run } from "../services/process.js";
import { DASHBOARDS, FOLDER } from "./index.js";

for (const [name, dashboard] of Object.entries(DASHBOARDS)) {
  await writeFile(new URL(`${name}.json`, FOLDER), JSON.stringify(dashboard, null, 2));
}
await run("npx", ["biome", "format", "--write", fileURLToPath(FOLDER)]);
