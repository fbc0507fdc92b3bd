// The commands that read the quarantine, when it is nearly empty and when a producer has filled it.
import { Batch } from "../src/ledger/batch.js";
import { ensurePartition } from "../src/ledger/blocks.js";
import { fileOf, query, withDatabase } from "../test/support/ledger.js";
import { emptyLedger } from "./job.js";
import { agree, STEPS, timed } from "./measure.js";
import { Stopwatch, smallAndLarge } from "./stopwatch.js";
import { traffic } from "./workload.js";

const BATCH_RECORDS = 2000;

export async function quarantine() {
  const [small, large] = [await measure(100), await measure(STEPS)];
  smallAndLarge("Commands on a quarantine, half of which a retry can read", {
    "100 records": small,
    [`${STEPS.toLocaleString("en-US")} records`]: large,
  });
}

const linesOf = (count: number, seed: string) => [...traffic(count, Math.ceil(count / 100), seed)].slice(0, count);

/** As if a fault that has since been mended had kept these sound records out. */
function holdBack(url: string, lines: string[]) {
  return withDatabase(url, async (database) => {
    for (let start = 0; start < lines.length; start += BATCH_RECORDS) {
      const batch = new Batch(Date.now());
      for (const [index, line] of lines.slice(start, start + BATCH_RECORDS).entries()) {
        const origin = { stream: "held", position: start + index, sender: "files" };
        const raw = { origin, receivedAt: batch.time, bytes: Buffer.from(line) };
        batch.quarantine(raw, { code: "internal_error", reason: "A benchmark." });
      }
      await ensurePartition(database, batch.time);
      await database.transaction((sql) => batch.write(sql));
    }
  });
}

async function measure(records: number): Promise<Stopwatch> {
  const [ledger, half] = [await emptyLedger(), records >> 1];
  await timed(["migrate", ...ledger.args]);
  await holdBack(ledger.url, linesOf(half, "held"));
  const mangled = linesOf(half, "mangled").map((line) => line.replace(":", "="));
  await timed(["ingest", fileOf([...linesOf(100, "sound"), ...mangled]), ...ledger.args]);
  await query(ledger.url, "vacuum analyze");
  const [{ id }] = await query(ledger.url, "select id from ledger.sessions order by key limit 1");
  const [{ last }] = await query(ledger.url, "select max(batch) || '.0' as last from ledger.quarantine");

  const watch = new Stopwatch(ledger.args);
  await watch.rounds("`quarantine`", ["quarantine"]);
  await watch.rounds("`quarantine --show`", ["quarantine", "--show", last]);
  await watch.once("`verify --all`", ["verify", "--all", "--require", "anchor"]);
  await watch.once("`erase`", ["erase", id, "--reason", "A benchmark"]);
  const counts = JSON.parse(await watch.once("`quarantine --retry`", ["quarantine", "--retry", "--json"]));
  agree("records released", counts.released, half);
  agree("records still held", counts.still_held, half);
  return watch;
}
