import type { NameSet } from "../model/conformance.js";
import { label } from "../model/text.js";

const MAX_OTHERS = 12;
const MAX_NAME_LENGTH = 80;

/** Packs sets of names, of which most are among the known. Only add to the end of `known`, up to 31. */
export class Vocabulary {
  readonly #bits: Map<unknown, number>;

  constructor(readonly known: readonly string[]) {
    this.#bits = new Map(known.map((name, index) => [name, 1 << index]));
  }

  bit(name: unknown): number {
    return this.#bits.get(name) ?? 0;
  }

  pack(names: unknown): NameSet | undefined {
    if (!Array.isArray(names)) return undefined;
    const others = names.filter((name) => typeof name === "string" && !this.#bits.has(name));
    const bits = names.reduce((all: number, name) => all | this.bit(name), 0);
    return [bits, ...firstFew(others.map((name) => label(name, MAX_NAME_LENGTH)))];
  }

  unpack([bits, ...others]: NameSet): string[] {
    return [...this.known.filter((name) => bits & this.bit(name)), ...others];
  }
}

const firstFew = (names: string[]) => [...new Set(names)].sort().slice(0, MAX_OTHERS);

/** A set that is full may have lost names, so a name's absence from it shows nothing. */
export const isFull = (set: NameSet): boolean => set.length > MAX_OTHERS;

export function union(a: NameSet | undefined, b: NameSet | undefined): NameSet | undefined {
  if (!a || !b) return a ?? b;
  const [[bitsOfA, ...othersOfA], [bitsOfB, ...othersOfB]] = [a, b];
  return [bitsOfA | bitsOfB, ...firstFew([...othersOfA, ...othersOfB])];
}

export const METHODS = new Vocabulary([
  "steps/sessionStart",
  "steps/agentTrigger",
  "steps/turnStart",
  "steps/userMessage",
  "steps/agentResponse",
  "steps/knowledgeRetrieval",
  "steps/memoryContextRetrieval",
  "steps/memoryStore",
  "steps/toolCallRequest",
  "steps/toolCallResult",
  "steps/preCompact",
  "steps/postCompact",
  "steps/subagentStart",
  "steps/subagentStop",
  "steps/skillRegister",
  "steps/skillLoad",
  "steps/skillUnload",
  "steps/turnEnd",
  "steps/sessionEnd",
  "agbom/snapshot",
  "agbom/changed",
  "system/ping",
  "handshake/hello",
]);

export const PROFILES = new Vocabulary([
  "acs-core",
  "acs-trace",
  "acs-inspect",
  "acs-inspect-dynamic",
  "acs-provenance",
  "acs-crypto",
  "acs-audit",
]);

export const ALGORITHMS = new Vocabulary([
  "HMAC-SHA256",
  "ECDSA-P256",
  "RSA-PSS-SHA256",
  "ML-DSA-44",
  "ML-DSA-65",
  "ML-DSA-87",
  "SLH-DSA-128s",
  "SLH-DSA-128f",
  "ML-DSA-65+ECDSA-P256",
  "ML-DSA-65+RSA-PSS-SHA256",
]);
