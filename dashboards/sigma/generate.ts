import { mkdir, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { generateSearches, SEARCHES } from "./searches.js";

const searches = await generateSearches();
await rm(SEARCHES, { recursive: true, force: true });
for (const [path, text] of searches) {
  await mkdir(dirname(join(SEARCHES, path)), { recursive: true });
  await writeFile(join(SEARCHES, path), text);
}
console.log(`Wrote ${searches.size} searches to ${SEARCHES}.`);
