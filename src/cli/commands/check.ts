import { checkEverything } from "../../app/check.js";
import { printJson, printLines } from "../output.js";
import type { Call } from "../program.js";

export async function check({ options, config }: Call): Promise<number> {
  const checks = await checkEverything(await config());
  const ok = checks.every(({ result }) => result !== "fault");
  const width = Math.max(...checks.map(({ subject }) => subject.length)) + 2;
  const lines = checks.map(
    ({ result, subject, detail }) =>
      `${(result === "fault" ? "FAULT" : result).padEnd(9)}${subject.padEnd(width)}${detail}`,
  );
  await (options.json ? printJson({ ok, checks }) : printLines(lines));
  return ok ? 0 : 1;
}
