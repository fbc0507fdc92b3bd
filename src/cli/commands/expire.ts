import { expire as dropOldDays, type Expiry } from "../../app/custody/expire.js";
import { publishCustody } from "../../app/custody/publish.js";
import { withLedger } from "../../app/open.js";
import { explained } from "../../ledger/custody.js";
import type { Claim } from "../../ledger/expiry.js";
import { signedLine, whoAsks } from "../custody.js";
import { counted, terminalLog as log, printJson, printLines } from "../output.js";
import type { Call } from "../program.js";

interface Options {
  dryRun?: boolean;
  ignoreSink?: string[];
  includeActive?: boolean;
  by?: string;
}

const CLAIMS_SHOWN = 5;

const WHY: Record<Claim["kind"], (name: string) => string> = {
  hold: (id) => `session ${id} is on legal hold`,
  sink: (name) => `the sink ${name} has not been sent all of it (see --ignore-sink)`,
  set_aside: (name) => `the sink ${name} has events of it set aside (see replay --set-aside, or --ignore-sink)`,
  active_session: (id) => `session ${id} is still active (see --include-active)`,
};

export async function expire({ options, config: load }: Call<Options>): Promise<undefined> {
  const { dryRun = false, ignoreSink: ignoredSinks = [], includeActive = false } = options;
  const [config, by] = [await load(), whoAsks(options.by)];
  const { days } = config.retention;
  await withLedger(config, "existing", async (database) => {
    const expiry: Expiry =
      days === undefined
        ? { expired: [], kept: [] }
        : await explained("--eraser-role", dropOldDays(database, { days, ignoredSinks, includeActive, dryRun, by }));
    const changed = !dryRun && expiry.expired.length > 0;
    const signed = changed && (await publishCustody(database, config, log));
    if (options.json) await printJson({ dry_run: dryRun, retention_days: days ?? null, ...expiry, signed });
    else if (days === undefined) await printLines(["retention.days is not set, so content is kept forever."]);
    else await printLines([...lines(expiry, days, dryRun), ...(changed ? [signedLine("Each tombstone", signed)] : [])]);
  });
}

function lines({ expired, kept }: Expiry, days: number, dryRun: boolean): string[] {
  if (expired.length + kept.length === 0) return [`No content is older than ${counted(days, "day")}.`];
  return [
    ...expired.map(({ day, bytes }) => `${dryRun ? "Would expire" : "Expired"} ${day}: ${counted(bytes, "byte")}.`),
    ...kept.map(({ day, claims }) => {
      const shown = claims.slice(0, CLAIMS_SHOWN).map(({ kind, name }) => WHY[kind](name));
      return `Kept ${day}: ${shown.join("; ")}${claims.length > CLAIMS_SHOWN ? "; and more" : ""}.`;
    }),
  ];
}
