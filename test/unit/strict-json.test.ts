import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { MAX_DEPTH, parseStrict } from "../../src/acs/strict-json.js";

const parse = (text: string | Buffer) => parseStrict(Buffer.from(text)) as any;
const flawOf = (text: string | Buffer) => {
  const parsed = parse(text);
  expect(parsed).toHaveProperty("value");
  return parsed.flaw;
};
const seeded = { seed: 8785, numRuns: 500 };
const anyJson = fc.jsonValue({ stringUnit: fc.constantFrom(...'"\\:,{}[]1e u\0é😀') });

describe("parseStrict", () => {
  it("reads whatever JSON.stringify writes, with no flaw", () => {
    fc.assert(
      fc.property(anyJson, fc.constantFrom(0, 2), (value, indent) => {
        const text = JSON.stringify(value, null, indent);
        expect(parse(text)).toStrictEqual({ value: JSON.parse(text) });
      }),
      seeded,
    );
  });

  it("drops one leading byte-order mark, and keeps one inside a string", () => {
    expect(parse('\uFEFF{"a":"\uFEFF"}')).toStrictEqual({ value: { a: "\uFEFF" } });
    expect(parse("\uFEFF\uFEFF{}").problem).toBe("not_json");
  });

  it.each([
    '{"decision":"allow","decision":"deny"}',
    '{"a":1,"a":1}',
    '{"a":1,"\\u0061":1}',
    '{"__proto__":1,"__proto__":1}',
    '{"1":1,"1":1}',
    '[{"x":{"a\\\\":{"b":1},"a\\\\":2}}]',
    '{"a":1e400,"a":"\\ud800"}',
  ])("finds the duplicate key in %s", (text) => {
    expect(parse(text)).toStrictEqual({ value: JSON.parse(text), flaw: "duplicate_key" });
  });

  it("finds a duplicate key among any values", () => {
    fc.assert(
      fc.property(fc.string(), fc.tuple(anyJson, anyJson, anyJson), (key, values) => {
        const name = JSON.stringify(key);
        const [before, first, second] = values.map((value) => JSON.stringify(value));
        expect(flawOf(`[${before},{${name}:${first},${name}:${second}}]`)).toBe("duplicate_key");
      }),
      seeded,
    );
  });

  it.each([
    '{"__proto__":{"a":1}}',
    '{"a":{"a":1},"A":2}',
    '{"a":"\\":1e400"}',
    '"\\\\ud800"',
    '"\\ud83d\\ude00\uFFFD"',
  ])("sees no flaw in %s", (text) => expect(flawOf(text)).toBeUndefined());

  it.each([[[0xff]], [[0xc0, 0xaf]], [[0xed, 0xa0, 0x80]], [[0xe2, 0x82]]])("finds the invalid UTF-8 %j", (bytes) => {
    expect(flawOf(Buffer.from([0x22, ...bytes, 0x22]))).toBe("invalid_utf8");
  });

  it.each(['"\\ud800"', '["\\uDC00\\uD800"]', '{"\\udfff":1}', '{"__proto__":"\\ud83d x"}'])(
    "finds the lone surrogate in %s",
    (text) => expect(flawOf(text)).toBe("lone_surrogate"),
  );

  const numbers = {
    number_out_of_range: `1e400 -1E+400 1e-400 0.${"0".repeat(400)}1 1${"0".repeat(400)}`,
    inexact_integer: `9007199254740993 -9007199254740993 9007199254740993.0 9.007199254740993e15 90071992547409930e-1
      0.9007199254740993E+16 123456789012345678901 18446744073709551615 100000000000000000000001`,
    none: `9007199254740991 9007199254740992 9007199254740994 1.0 1e-07 1.2345678901234568e+20 123456789012345680000
      123456789012345683968 1e21 1e23 99999999999999991611392 0.1 0.10000000000000001 0 -0 0e400 0.0e-400 5e-324
      18446744073709551616 1.7976931348623157e308`,
  };
  it.each(Object.entries(numbers).flatMap(([flaw, list]) => list.split(/\s+/).map((text) => [flaw, text])))(
    "gives %s for %s",
    (flaw, text) => expect(flawOf(`{"n":[true,${text}]}`) ?? "none").toBe(flaw),
  );

  it("judges an integer by its value, however it is written", () => {
    fc.assert(
      fc.property(fc.bigInt(2n ** 52n, 2n ** 60n), fc.integer({ min: 1, max: 15 }), (integer, shift) => {
        const digits = String(integer);
        const double = Number(integer);
        const expected = BigInt(double) === integer || String(double) === digits ? undefined : "inexact_integer";
        const shifted = `${digits.slice(0, -shift)}.${digits.slice(-shift)}e${shift}`;
        for (const text of [digits, `-${digits}.00`, shifted, `${digits}00E-2`]) expect(flawOf(text)).toBe(expected);
      }),
      seeded,
    );
  });

  it("refuses nesting above the limit, and only that", () => {
    const nested = (depth: number) => `${'{"a":['.repeat(depth / 2)}${"]}".repeat(depth / 2)}`;
    expect(flawOf(nested(MAX_DEPTH))).toBeUndefined();
    expect(parse(`[${nested(MAX_DEPTH)}]`).problem).toBe("too_deep");
    expect(parse("[".repeat(16_000_000)).problem).toBe("too_deep");
    expect(flawOf(`["${"[".repeat(1000)}"${",[]".repeat(1000)}]`)).toBeUndefined();
  });

  it.each(["", "hunter2", '{"a":hunter2}', '{"hunter2":1,}', '"hunter2', "NaN", "{} {}", "x at position 4242"])(
    "refuses %j without quoting it",
    (text) => {
      const reason = expect.stringMatching(/^not valid JSON( at position \d\d?)?$/);
      expect(parse(text)).toStrictEqual({ problem: "not_json", reason });
    },
  );

  it("gets through megabytes of escapes and digits", () => {
    expect(flawOf(`"${'\\\\\\"'.repeat(1_000_000)}"`)).toBeUndefined();
    expect(flawOf(`9007199254740993.${"0".repeat(4_000_000)}`)).toBe("inexact_integer");
    expect(flawOf(`1${"0".repeat(4_000_000)}1e-3999980`)).toBeUndefined();
  });
});
