// Each Grafana panel's SQL over a day of the large store.
import { DAY_MS } from "../src/model/period.js";
import { expandSql, dashboards as pages } from "../test/support/grafana.js";
import { withDatabase } from "../test/support/ledger.js";
import { largeStore } from "./large-store.js";
import { median, ROUNDS, table } from "./measure.js";

/** What Grafana makes of a day in 120 points. */
const INTERVAL_MS = 600_000;
const CHOICES = { all: {}, "one agent": { agent: [Buffer.from("release-bot").toString("hex")] } };

export async function dashboards() {
  const { ledger, since, about } = await largeStore();
  const day = { from: new Date(since + 12_345), to: new Date(since + 12_345 + DAY_MS), intervalMs: INTERVAL_MS };
  const rows: (string | number)[][] = [];
  await withDatabase(ledger.url, async (database) => {
    const time = async (sql: string) => {
      const rounds: number[] = [];
      while (rounds.length < ROUNDS) {
        const started = performance.now();
        await database.query(sql);
        rounds.push(performance.now() - started);
      }
      return median(rounds);
    };
    for (const page of pages) {
      for (const [choice, chosen] of Object.entries(CHOICES)) {
        const panels: { title: string; ms: number }[] = [];
        for (const { title, targets } of page.panels) {
          const [{ rawSql }] = targets;
          if (rawSql) panels.push({ title, ms: await time(expandSql(rawSql, page, { ...day, chosen })) });
        }
        const [slowest] = panels.sort((a, b) => b.ms - a.ms);
        rows.push([page.title, choice, panels.reduce((sum, { ms }) => sum + ms, 0), slowest!.ms, slowest!.title]);
      }
    }
  });
  table(`Grafana's SQL over a day, ms. ${about}.`, [
    ["Dashboard", "Agents", "All panels", "Slowest", "Which"],
    ...rows,
  ]);
}
