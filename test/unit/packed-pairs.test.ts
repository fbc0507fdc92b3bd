import { expect, test } from "vitest";
import { PackedPairs } from "../../src/audit/packed-pairs.js";
import type { Pair } from "../../src/model/pair.js";
import { Random } from "../../src/simulate/random.js";

test("packed pairs behave as a Map does, and a clone shares no change", () => {
  const random = new Random("packed");
  const [packed, plain] = [new PackedPairs(), new Map<string, Pair>()];
  let early: [PackedPairs, Map<string, Pair>] | undefined;
  for (let n = 0; n < 10_000; n++) {
    const old = n % 20 === 0 ? String(Number.parseInt(random.hex(4), 16) % (n + 1)) : String(n);
    for (const pairs of [packed, plain]) {
      pairs.set(String(n), { key: String(n), attempts: [], resendMarks: [], rows: [] });
      pairs.get(old)?.resendMarks.push(String(n));
      if (n % 60 === 0) pairs.delete(old);
    }
    packed.pack();
    if (n === 6000) early = [packed.clone(), structuredClone(plain)];
  }
  for (const [pairs, expected] of [[packed, plain] as const, early!]) {
    const sorted = (all: Iterable<Pair>) => JSON.stringify([...all].sort((a, b) => Number(a.key) - Number(b.key)));
    expect(sorted(pairs.values())).toBe(sorted(expected.values()));
  }
});
