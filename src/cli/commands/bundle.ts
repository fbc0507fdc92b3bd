import { createWriteStream } from "node:fs";
import { lstat, rename, rm } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { DamagedEvidence } from "../../app/bundle.js";
import { loadChecking } from "../../app/checking.js";
import { boundHeapGrowth } from "../../app/heap.js";
import { withLedger } from "../../app/open.js";
import { writeProvenBundle } from "../../app/proven-bundle.js";
import { loadTrust } from "../../app/trust.js";
import { EXIT, UserError } from "../../model/errors.js";
import { counted, terminalLog as log } from "../output.js";
import type { Call } from "../program.js";

interface Options {
  output: string;
  subagents?: boolean;
}

export async function bundle({ args: [sessionId = ""], options, config: load }: Call<Options>): Promise<number> {
  boundHeapGrowth();
  const config = await load();
  const [checking, trust] = [await loadChecking(config), await loadTrust(config.data_dir)];
  // The finished file is renamed into place, which would replace a device or a link and not write to it.
  const existing = await lstat(options.output).catch(() => undefined);
  if (options.output === "-" || existing?.isFile() === false) {
    throw new UserError(`Cannot write the bundle to ${options.output}: name a regular file.`);
  }
  const draft = `${options.output}.${process.pid}.tmp`;
  const write = (lines: AsyncIterable<Buffer>) =>
    pipeline(lines, createWriteStream(draft, { mode: 0o600, flush: true }));
  const order = { sessionId, subagents: Boolean(options.subagents), checking, trust, log };

  try {
    const { report: written, ledgerFault: tampered } = await withLedger(config, "existing", (database) =>
      database.snapshot((sql) => writeProvenBundle(sql, order, { path: draft, write })),
    );
    await rename(draft, options.output);
    const records = written.sessions.reduce((sum, { coverage }) => sum + (coverage?.records ?? 0), 0);
    log.info(
      `Wrote ${counted(records, "record")} of ${counted(written.sessions.length, "session")} to ${options.output}.`,
    );
    if (tampered) log.error(`What the bundle holds is proven, but the ledger is broken. ${tampered.message}`);
    return tampered ? EXIT.broken : EXIT.passed;
  } catch (error) {
    if (!(error instanceof DamagedEvidence)) throw error;
    log.error(`No bundle was written. ${error.message}`);
    return EXIT.broken;
  } finally {
    await rm(draft, { force: true });
  }
}
