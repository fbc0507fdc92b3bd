import { MAX_BUNDLE_BYTES } from "../evidence/bundle.js";
import type { Trust } from "../evidence/trust.js";
import type { Sql } from "../ledger/database.js";
import { UserError } from "../model/errors.js";
import type { Log } from "../model/log.js";
import { terminalSafe } from "../model/text.js";
import { bundleLines, DamagedEvidence } from "./bundle.js";
import type { Checking } from "./checking.js";
import { verifyBundle } from "./verify/bundle.js";
import { verifyLedger } from "./verify/ledger.js";
import type { FaultReport, Report } from "./verify/report.js";

interface Order {
  sessionId: string;
  subagents: boolean;
  checking: Checking;
  trust: Trust | undefined;
  /** Is warned of what is left out. */
  log: Log;
}

/** Where a bundle is kept until it has been checked. */
interface Draft {
  path: string;
  write(lines: AsyncIterable<Buffer>): Promise<void>;
}

interface Proven {
  report: Report;
  /** What the bundle holds is proven, but the ledger shows that there should be more, or something else. */
  ledgerFault: FaultReport | undefined;
}

/** Writes a bundle, and checks it as its receiver will. Throws `DamagedEvidence` if it must not be handed over. */
export async function writeProvenBundle(sql: Sql, order: Order, draft: Draft): Promise<Proven> {
  const { checking, trust } = order;
  await draft.write(encoded(sql, order));
  const report = await verifyBundle(draft.path, trust, checking).catch((error) => {
    // A record whose row is gone leaves the bundle short of its own count.
    if (!(error instanceof UserError && error.message.startsWith(`${draft.path} is not a whole`))) throw error;
    throw new DamagedEvidence(
      'The bundle would not verify, as the stored records are damaged. Run "acs-trail verify --session".',
    );
  });
  const unprovable = storageFault(report);
  if (unprovable) throw new DamagedEvidence(`The bundle would not verify. ${unprovable.message}`);
  // A bundle of a trail that was cut short would verify, so the ledger is asked too.
  const sessionIds = report.sessions.map(({ session_id: id }) => id);
  return { report, ledgerFault: storageFault(await verifyLedger(sql, { sessionIds, checking, trust, outside: [] })) };
}

async function* encoded(sql: Sql, { sessionId, subagents, log }: Order): AsyncGenerator<Buffer> {
  let total = 0;
  for await (const line of bundleLines(sql, sessionId, subagents, log)) {
    const bytes = Buffer.from(`${terminalSafe(JSON.stringify(line))}\n`);
    total += bytes.length;
    if (total > MAX_BUNDLE_BYTES) throw new UserError(`A bundle may hold ${MAX_BUNDLE_BYTES} bytes, and this is more.`);
    yield bytes;
  }
}

const storageFault = ({ sessions, log }: Report) =>
  [...sessions.flatMap(({ faults }) => faults), ...(log?.faults ?? [])].find(
    ({ check, verdict }) => check === "anchor" && verdict === "broken",
  );
