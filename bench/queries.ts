// Each query over a day, through its function and through its command, on a small store and a large one.
import { getFailureTotals, groupFailures, listFailures } from "../src/app/query/failures.js";
import { listFindings } from "../src/app/query/findings.js";
import { listIncidents } from "../src/app/query/incidents.js";
import { getOverview } from "../src/app/query/overview.js";
import { getAction, listSessionSteps } from "../src/app/query/session-steps.js";
import { getSession, listSessions } from "../src/app/query/sessions.js";
import { groupSteps, listSteps } from "../src/app/query/steps.js";
import type { Database } from "../src/ledger/database.js";
import { FAILURE_GROUPINGS, STEP_GROUPINGS } from "../src/model/answers/names.js";
import { DAY_MS } from "../src/model/period.js";
import { query, withDatabase } from "../test/support/ledger.js";
import { largeStore, type Store, smallStore } from "./large-store.js";
import { agree, median, ROUNDS, spread, table, timed, under } from "./measure.js";

interface Case {
  name: string;
  /** The command line, if there is a command for it. */
  args?: string[];
  ask(database: Database): Promise<unknown>;
  /** In milliseconds, on the large store. */
  limit?: number;
}

const [SHOW_MS, FIRST_LOAD_MS, DAY_QUERY_MS] = [200, 300, 1000];

const flagsOf = (input: object) =>
  Object.entries(input).flatMap(([name, value]) => (value === true ? `--${name}` : [`--${name}`, value]));

/** Its ends fall inside a minute and inside an hour, as those of --since 24h do. */
const dayOf = ({ since }: Store) => ({
  since: new Date(since + 12_345).toISOString(),
  until: new Date(since + 12_345 + DAY_MS).toISOString(),
});

function casesOf(store: Store): Case[] {
  const day = dayOf(store);
  const overDay = (command: string, ask, limit?: number) => (input: object) => ({
    name: `\`${[command, ...flagsOf(input)].join(" ")}\``,
    args: [command, ...flagsOf({ ...input, ...day })],
    ask: (database) => ask(database, { ...input, ...day }),
    limit,
  });
  const withTotals = (list) => async (database, input) => {
    await list(database, input);
    await getFailureTotals(database, input);
  };
  const show = (name: string, { session }: Store["usual"]) => ({
    name: `\`show\`, ${name}`,
    args: ["show", session],
    ask: async (database) => [await getSession(database, { session }), await listSessionSteps(database, { session })],
    limit: SHOW_MS,
  });
  const [agent, host, { long }] = ["release-bot", "host-7", store];
  return [
    show("a usual session", store.usual),
    show("the long session", long),
    { name: "One action of the long session", ask: (database) => getAction(database, long) },
    {
      name: "The page that holds its last request",
      ask: (database) => listSessionSteps(database, { session: long.session, around: long.request }),
      limit: FIRST_LOAD_MS,
    },
    { name: "Overview", ask: (database) => getOverview(database, day), limit: FIRST_LOAD_MS },
    {
      name: "`sessions REQUEST_ID`",
      args: ["sessions", long.request],
      ask: (database) => listSessions(database, { id: long.request }),
      limit: DAY_QUERY_MS,
    },
    ...[{}, { agent }, { verdict: "broken" }, { tool: "shell" }, { host }, { outcome: "violated" }].map(
      overDay("sessions", listSessions, DAY_QUERY_MS),
    ),
    ...[{}, { class: "malformed_response" }, { agent, tool: "shell" }, { host }].map(
      overDay("failures", withTotals(listFailures), DAY_QUERY_MS),
    ),
    ...[...FAILURE_GROUPINGS.map((by) => ({ by })), { by: "time", agent }, { by: "tool", host }].map(
      overDay("failures", groupFailures, DAY_QUERY_MS),
    ),
    ...[{ incidents: true }, { incidents: true, agent }].map(
      overDay("failures", withTotals(listIncidents), DAY_QUERY_MS),
    ),
    ...[{}, { rule: "deny_violated" }, { severity: "critical" }, { agent }].map(
      overDay("findings", listFindings, DAY_QUERY_MS),
    ),
    ...[{}, { decision: "deny", rule: "destructive_command" }].map(overDay("steps", listSteps)),
    ...STEP_GROUPINGS.map((by) => ({ by })).map(overDay("steps", groupSteps)),
  ];
}

async function rounds(run: () => Promise<unknown>): Promise<number[]> {
  const times: number[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    const started = performance.now();
    await run();
    times.push(performance.now() - started);
  }
  return times;
}

const measure = (store: Store) =>
  withDatabase(store.ledger.url, async (database) => {
    await checkCounts(database, store);
    const results = [];
    for (const { args, ask, ...rest } of casesOf(store)) {
      const asked = await rounds(() => ask(database));
      results.push({ ...rest, asked, command: args && (await rounds(() => timed([...args, ...store.ledger.args]))) });
    }
    return results;
  });

/** What is timed must be the right answer: the stored counts against a scan of the steps. */
async function checkCounts(database: Database, store: Store): Promise<void> {
  const day = dayOf(store);
  const [scanned] = await query(
    store.ledger.url,
    `select count(*) filter (where type = 'step') as steps, count(*) filter (where is_failure) as failures
     from acs.steps where at >= $1 and at < $2`,
    [day.since, day.until],
  );
  for (const by of ["time", "agent", "host"] as const) {
    const { total } = await groupFailures(database, { ...day, by });
    agree(`steps by ${by}`, total.steps, scanned.steps);
    agree(`failures by ${by}`, total.failures, scanned.failures);
  }
}

export async function queries() {
  const [small, large] = [await smallStore(), await largeStore()];
  const [onSmall, onLarge] = [await measure(small), await measure(large)];
  const cells = ({ asked, command }) => [spread(asked), command ? spread(command) : ""];
  table(`Queries over a day, ms. A command includes start-up.\nSmall: ${small.about}.\nLarge: ${large.about}.`, [
    ["Query", "Small, function", "Small, command", "Large, function", "Large, command"],
    ...onLarge.map((result, index) => [result.name, ...cells(onSmall[index]), ...cells(result)]),
  ]);
  console.log(`Start-up alone, \`--version\`: ${spread(await rounds(() => timed(["--version"])))} ms`);
  const slowest = (what: string, limit: number, results, through: "asked" | "command") => {
    const [worst] = results.toSorted((a, b) => median(b[through]) - median(a[through]));
    under(`ms for the slowest ${what} (${worst.name})`, median(worst[through]), limit);
  };
  const heldTo = (limit: number) => onLarge.filter((result) => result.limit === limit);
  slowest("`show`, start-up included", SHOW_MS, heldTo(SHOW_MS), "command");
  slowest("first load", FIRST_LOAD_MS, heldTo(FIRST_LOAD_MS), "asked");
  slowest("query over a day, without start-up", DAY_QUERY_MS, heldTo(DAY_QUERY_MS), "asked");
  slowest("of their commands, start-up included", DAY_QUERY_MS, heldTo(DAY_QUERY_MS), "command");
}
