#!/usr/bin/env node
import { CommanderError } from "commander";
import { EXIT, reasonOf } from "../model/errors.js";
import { limitInlining } from "./compiler.js";
import { terminalLog } from "./output.js";
import { program } from "./program.js";

// A reader such as `head` may close the pipe early. That is no fault, but the work was not all seen either.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") terminalLog.error(`Cannot write the output: ${reasonOf(error)}`);
  process.exit(process.exitCode || EXIT.error);
});

// Node's own status for a crash is 1, which would say "broken".
process.on("uncaughtException", (error) => {
  terminalLog.error(reasonOf(error));
  process.exit(EXIT.error);
});

// Node 20 has no `navigator`. Without one, pg loads all of `fetch` to learn where it runs, which takes 25 ms.
if (!("navigator" in globalThis)) Object.assign(globalThis, { navigator: { userAgent: "Node.js/20" } });

limitInlining();

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : EXIT.error;
  else {
    terminalLog.error(reasonOf(error));
    if (process.env.ACS_TRAIL_DEBUG) console.error(error);
    // Whatever failed may have left a connection or a read of standard input open.
    process.stdout.write("", () => process.exit(EXIT.error));
  }
}
