// `report` and `agbom` through their commands, start-up included, on a small store and a large one.
import { DAY_MS } from "../src/model/period.js";
import { query } from "../test/support/ledger.js";
import { largeStore, type Store, smallStore } from "./large-store.js";
import { agree, compare, inTurns, medianOf, timed, under } from "./measure.js";

const MILLION_STEP_SECONDS = 10;
const MEGABYTES = 300;

/** A copied session has its original's trail, and none of its memos. */
async function copyComponentIndex({ ledger }: Store) {
  await query(
    ledger.url,
    `insert into ledger.memos select copy.key, m.name, m.value from ledger.memos m
     join ledger.sessions real on real.key = m.session_key
     join ledger.sessions copy on copy.trail = real.trail and copy.key > real.key
     where m.name like E'use\\t%' on conflict do nothing`,
  );
  await query(ledger.url, "vacuum analyze ledger.memos");
}

async function measure(store: Store) {
  const run = (...args: string[]) => timed([...args, ...store.ledger.args]);
  const period = (length: number) => [
    `--since=${new Date(store.since).toISOString()}`,
    `--until=${new Date(store.since + length).toISOString()}`,
  ];
  const { agents } = JSON.parse((await run("report", "--json")).stdout);
  agree(
    "Steps in the report",
    agents.reduce((sum, { steps }) => sum + steps, 0),
    store.steps,
  );

  const runs = await inTurns({
    "`report`, the day": () => run("report", ...period(DAY_MS)),
    "`report --html`, the day": () => run("report", "--html", ...period(DAY_MS)),
    "`report`, a fifth of the day": () => run("report", ...period(DAY_MS / 5)),
    "`agbom`, a usual session": () => run("agbom", store.usual.session),
    "`agbom --at --cyclonedx`, the long session": () =>
      run("agbom", store.long.session, "--at", store.long.request, "--cyclonedx"),
    "`agbom --mcp-server`, in every session": () => run("agbom", "--mcp-server", "tickets"),
    "`agbom --tool --component-version`": () => run("agbom", "--tool", "shell", "--component-version", "1.4.0"),
    "`agbom --model`, in none": () => run("agbom", "--model", "unheard-of"),
  });
  compare(`Reports on ${store.about}`, runs, { seconds: "Seconds", megabytes: "Peak MB" });
  return runs["`report`, the day"];
}

export async function reports() {
  await measure(await smallStore());
  const large = await largeStore();
  await copyComponentIndex(large);
  const day = await measure(large);
  const millions = Math.max(1, large.steps / 1e6);
  under("report: seconds for each million steps", medianOf(day, "seconds") / millions, MILLION_STEP_SECONDS);
  under("report: peak MB", medianOf(day, "megabytes"), MEGABYTES);
}
