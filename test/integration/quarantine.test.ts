import { expect, test } from "vitest";
import { PAGE_RECORDS } from "../../src/ledger/quarantine-bytes.js";
import { fileOf, Ledger, query, traffic } from "../support/ledger.js";

test("verify, erase and a retry each read every record of a quarantine of several pages, large and small", async () => {
  const ledger = await Ledger.fresh();
  const { ids, lines } = traffic({ sessions: 1, steps: 10 });
  const count = 2 * PAGE_RECORDS + 10;
  const isLarge = (n: number) => n % 100 === 7 || n === PAGE_RECORDS - 1;
  const namesSession = (n: number) => [3, 107, PAGE_RECORDS - 1, count - 1].includes(n);
  const junk = Array.from(
    { length: count },
    (_, n) => `junk ${n} ${"x".repeat(isLarge(n) ? 40_000 : 10)} ${namesSession(n) ? ids[0] : ""}`,
  );
  await ledger.run("ingest", fileOf([...lines, ...junk]));
  const verified = async () => (await ledger.run("verify", "--all")).status;
  expect(await verified()).toBe(0);

  for (const n of [207, 208]) {
    const flip = `update ledger.quarantine set bytes = set_byte(bytes, 0, get_byte(bytes, 0) # 1) where n = ${n}`;
    expect(await query(ledger.url, `${flip} returning n`)).toHaveLength(1);
    expect(await verified()).toBe(1);
    await query(ledger.url, flip);
  }
  expect((await ledger.run("quarantine", "--retry", "--json")).json).toEqual({ released: 0, still_held: count });

  await ledger.run("erase", ids[0]!, "--reason", "A test");
  const emptied = await query(ledger.url, "select n from ledger.quarantine where bytes is null order by n");
  expect(emptied.map(({ n }) => n)).toEqual([...junk.keys()].filter(namesSession));
});
