import canonicalize from "canonicalize";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { canonical, canonicalAround } from "../../src/acs/canonical.js";
import type { Json, JsonObject } from "../../src/acs/json.js";
import { MAX_DEPTH } from "../../src/acs/strict-json.js";
import { markOfValue } from "../../src/model/mark.js";

const AWKWARD_KEYS = [
  ...["", "0", "1", "2", "10", "-1", "01", "4294967295", "__proto__", "toJSON", "constructor", "length"],
  ...["\uFF5E", "\u{1F600}", "\u20AC", "\r", "\0", "\x7F", "\u2028", '"', "\\", "signature", "signaturf", "signatur"],
];
const text = fc.oneof(fc.constantFrom(...AWKWARD_KEYS), fc.string({ unit: "binary" }));
const number = fc.oneof(
  fc.double({ noNaN: true, noDefaultInfinity: true }),
  fc.integer(),
  fc.constantFrom(-0, 1e21, 1e-7, 1e23, 2 ** 53),
);
const { value, object } = fc.letrec<{ value: Json; object: JsonObject }>((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, true, false),
    text,
    number,
    fc.array(tie("value")),
    tie("object"),
  ),
  object: fc.array(fc.tuple(text, tie("value"))).map(Object.fromEntries),
}));
const seeded = { seed: 8785, numRuns: 1000 };

function expectSameBytes(holder: JsonObject, name = "signature"): void {
  const { [name]: member, ...rest } = holder;
  const whole = canonicalize(holder);
  const without = canonicalize(rest);
  // Compared as booleans, because a diff of two very long strings takes minutes.
  const withMember = canonicalAround(holder, name);
  expect({
    canonical: canonical(holder) === whole,
    given: withMember(canonicalize(member)) === whole,
    leftOut: withMember() === without,
  }).toEqual({ canonical: true, given: true, leftOut: true });
}

describe("canonical text is that of canonicalize", () => {
  it("for any value", () => {
    fc.assert(
      fc.property(value, (json) => canonical(json) === canonicalize(json)),
      seeded,
    );
  });

  it("with and without a member", () => {
    fc.assert(fc.property(object, fc.constantFrom("signature", "params", "result"), expectSameBytes), seeded);
  });

  it("with a member's text replaced or added", () => {
    fc.assert(
      fc.property(object, value, (holder, signature) => {
        expect(canonicalAround(holder, "signature")(canonical(signature))).toBe(canonicalize({ ...holder, signature }));
      }),
      seeded,
    );
  });

  it("for keys that JavaScript orders or treats specially", () => {
    const parsed = JSON.parse('{"\uFF5E":-0,"😀":1.0,"toJSON":"x","__proto__":{"b":1},"2":1e-07,"10":1e21}');
    expect(canonical(parsed)).toBe('{"10":1e+21,"2":1e-7,"__proto__":{"b":1},"toJSON":"x","😀":1,"\uFF5E":0}');
    expectSameBytes(parsed);
  });

  it("for every character, in short and long strings", () => {
    const characters = Array.from({ length: 0x10000 }, (_, code) => String.fromCharCode(code).toWellFormed());
    expectSameBytes({ characters, signature: characters.join("") });
  });

  it("at the greatest depth", () => {
    expectSameBytes(JSON.parse(`${'{"signature":['.repeat(MAX_DEPTH / 2)}1${"]}".repeat(MAX_DEPTH / 2)}`));
  });

  it.each([30, 199, 201, 100_000])("for an object and an array of %i members", (size) => {
    const keys = Array.from(
      { length: size },
      (_, index) => `${AWKWARD_KEYS[index % AWKWARD_KEYS.length]}${size - index}`,
    );
    const members = Object.fromEntries(keys.map((key, index) => [key, index]));
    expectSameBytes({ ...members, nested: members, signature: keys });
  });
});

it("two values have one mark only if they have one canonical text", () => {
  const tiny = fc.jsonValue({ maxDepth: 2, stringUnit: fc.constantFrom("a", ",", "1", '"') });
  const reordered = (json) => JSON.parse(canonical(json));
  fc.assert(
    fc.property(tiny, tiny, (one: any, other: any) => {
      expect(markOfValue(reordered(one))).toBe(markOfValue(one));
      expect(markOfValue(one) === markOfValue(other)).toBe(canonical(one) === canonical(other));
    }),
    seeded,
  );
  const alike = [[[1], 2], [[1, 2]], [1, 2], [12], ["1", 2], { 1: 2 }, { a: { b: 1 } }, { a: {}, b: 1 }, [], {}, [[]]];
  expect(new Set(alike.map((json: any) => markOfValue(json))).size).toBe(alike.length);
});
