import type { Fault, FaultCode } from "../../model/verdict.js";

/** Keeps the first fault of each kind, and counts the rest. */
export class FaultList {
  readonly #byCode = new Map<FaultCode, Fault>();

  add(code: FaultCode, first: Omit<Fault, "code" | "count"> = {}): void {
    const known = this.#byCode.get(code);
    if (known) known.count++;
    else this.#byCode.set(code, { code, count: 1, ...first });
  }

  has = (code: FaultCode): boolean => this.#byCode.has(code);

  get all(): Fault[] {
    return [...this.#byCode.values()];
  }
}
