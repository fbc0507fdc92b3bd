// The library's functions, each in a program of its own that prints how many decided steps it was given back.
import { readFileSync } from "node:fs";
import { KEY } from "../test/support/pipeline.js";
import { agree } from "./measure.js";
import { runToEnd } from "./usage.js";
import type { Workload } from "./workload.js";

const ENTRY = new URL("../dist/index.js", import.meta.url).href;

const verified = (call: string) =>
  `for (const { verdict, steps } of (await library.${call}).sessions) if (verdict === "verified") count += steps;`;

const CALLS = {
  verifyFiles: verified("verifyFiles(file, options)"),
  verifyRecords: verified("verifyRecords(await lines(), options)"),
  toOcsf: `for await (const { metadata } of library.toOcsf(await lines(), options))
    if (metadata.event_code === "decision") count++;`,
  toOtlp: `for await (const { resourceSpans } of library.toOtlp(await lines(), options))
    for (const { name, events = [] } of resourceSpans[0].scopeSpans[0].spans)
      if (name !== "acs.step.failure" && events.some(({ name }) => name === "acs.decision")) count++;`,
};

async function call(name: keyof typeof CALLS, { file, steps, wrapped }: Workload) {
  const program = `import { open } from "node:fs/promises";
    import * as library from ${JSON.stringify(ENTRY)};
    const [file, options] = ${JSON.stringify([file, { hmacKeys: { [KEY.id]: `${KEY.secret}` } }])};
    const lines = async () => (await open(file)).readLines();
    let count = 0;
    ${CALLS[name]}
    console.log(String(count));`;
  const { output, ...run } = await runToEnd([process.execPath, "--input-type=module", "-e", program], steps);
  agree(`steps from ${name}`, Number(readFileSync(output, "utf8")), name === "toOtlp" ? steps - wrapped : steps);
  return run;
}

export const libraryCalls = Object.fromEntries(
  Object.keys(CALLS).map((name) => [`\`${name}()\``, (load: Workload) => call(name as keyof typeof CALLS, load)]),
);
