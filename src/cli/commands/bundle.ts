import { createWriteStream } from "node:fs";
import { lstat, rename, rm } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { bundleLines, DamagedEvidence } from "../../app/bundle.js";
import { loadChecking } from "../../app/checking.js";
import { boundHeapGrowth } from "../../app/heap.js";
import { withLedger } from "../../app/open.js";
import { loadTrust } from "../../app/trust.js";
import { verifyBundle } from "../../app/verify/bundle.js";
import { verifyLedger } from "../../app/verify/ledger.js";
import { EXIT, type Report } from "../../app/verify/report.js";
import type { Sql } from "../../ledger/database.js";
import { UserError } from "../../model/errors.js";
import { counted, terminalLog as log, terminalSafe } from "../output.js";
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
  async function* text(sql: Sql) {
    for await (const line of bundleLines(sql, sessionId, Boolean(options.subagents), log))
      yield `${terminalSafe(JSON.stringify(line))}\n`;
  }

  try {
    const { written, stored } = await withLedger(config, "existing", (database) =>
      database.snapshot(async (sql) => {
        await pipeline(text(sql), createWriteStream(draft, { mode: 0o600, flush: true }));
        const written = await verifyBundle(draft, trust, checking);
        // A bundle of a trail that was cut short would verify, so the ledger is asked too.
        const sessionIds = written.sessions.map(({ session_id: id }) => id);
        return { written, stored: await verifyLedger(sql, { sessionIds, checking, trust, outside: [] }) };
      }),
    );
    const [unprovable, tampered] = [storageFault(written), storageFault(stored)];
    if (unprovable) {
      log.error(`No bundle was written, as it would not verify. ${unprovable.message}`);
      return EXIT.broken;
    }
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

const storageFault = ({ sessions }: Report) =>
  sessions.flatMap(({ faults }) => faults).find(({ check, verdict }) => check === "anchor" && verdict === "broken");
