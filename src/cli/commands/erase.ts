import { erase as carryOut } from "../../app/custody/erase.js";
import { type ErasurePlan, planErasure } from "../../app/custody/plan.js";
import { publishCustody } from "../../app/custody/publish.js";
import { withLedger } from "../../app/open.js";
import { explained } from "../../ledger/custody.js";
import { EXIT } from "../../model/errors.js";
import { signedLine, warrantOf } from "../custody.js";
import { counted, terminalLog as log, printJson, printLines } from "../output.js";
import type { Call } from "../program.js";

interface Options {
  reason: string;
  by?: string;
  dryRun?: boolean;
  subagents?: boolean;
  shared?: boolean;
}

const OUT_OF_REACH =
  "Out of reach: backups, the write-ahead log, Kafka, producers' logs, bundles, and what the sinks were sent.";
const DEAD_ROWS = "Old row versions stay in Postgres's files until they are overwritten: see docs/retention.md.";

export async function erase({ args: sessionIds, options, config: load }: Call<Options>): Promise<number> {
  const warrant = warrantOf(options);
  const { dryRun = false, subagents = false, shared = false } = options;
  const config = await load();
  return withLedger(config, "existing", async (database) => {
    const asEraser = <Result>(work: Promise<Result>) => explained("--eraser-role", work);
    const plan = await asEraser(database.snapshot((sql) => planErasure(sql, { sessionIds, subagents, shared })));
    const unopened = dryRun ? 0 : await asEraser(carryOut(database, plan, warrant));
    const signed = !dryRun && (await publishCustody(database, config, log));
    const ending = dryRun
      ? ["This was a dry run: nothing was changed."]
      : [signedLine("The tombstone", signed), OUT_OF_REACH, ...(database.embedded ? [] : [DEAD_ROWS])];
    await (options.json
      ? printJson({ dry_run: dryRun, ...plan, signed, damaged_rows: unopened })
      : printLines([...planLines(plan, dryRun), ...ending]));
    if (unopened === 0) return EXIT.passed;
    log.error(`${counted(unopened, "stored row")} could not be opened, and may still hold content. Run verify --all.`);
    return EXIT.broken;
  });
}

function planLines(plan: ErasurePlan, dryRun: boolean): string[] {
  const verb = dryRun ? "Would erase" : "Erased";
  return [
    ...plan.sessions.map(({ session_id: id, records, steps, verdict, quarantined, already_erased: already }) => {
      const held = `${counted(quarantined, "record")} in quarantine`;
      return already
        ? `Session ${id} has a tombstone already. ${verb} whatever was left, with ${held}.`
        : `${verb} session ${id} (${verdict ?? "no verdict"}): ${counted(records, "record")}, ${counted(steps, "step")}, and ${held}.`;
    }),
    ...plan.shared_with.map(
      ({ session_id: id, records }) => `Session ${id} loses ${counted(records, "shared record")}.`,
    ),
    ...plan.copies_kept.map(
      (id) => `Session ${id} has messages in one of those quarantined records. Its copy stays unless it is erased too.`,
    ),
    ...plan.subagents_kept.map(
      (id) => `The subagent ${id} is a session of its own, and stays unless it is erased too.`,
    ),
    ...plan.sinks_behind.map((name) => `The sink ${name} is behind, and does not get the erased events that it lacks.`),
  ];
}
