import { type Checkpoint, parseCheckpoint, verifyCheckpoint } from "../../evidence/checkpoint.js";
import type { Frontier } from "../../evidence/log-tree.js";
import type { Trust } from "../../evidence/trust.js";
import type { FaultList } from "./fault-list.js";

export interface Claim extends Checkpoint {
  /** Absent for a checkpoint from the database. */
  source?: string;
  /** One that is not trusted proves nothing, yet can still contradict the log. */
  trusted: boolean;
  countersigned: boolean;
}

export const AFTER_ROTATION = 'If the keys were rotated, give the newest output of "keys export".';

/** Checkpoints, each waiting for the rebuilt tree to reach its size. */
export class CheckpointClaims {
  /** The trusted ones that the tree has borne out, smallest first. */
  readonly upheld: Claim[] = [];
  readonly #pending = new Map<number, Claim[]>();

  constructor(
    private readonly trust: Trust | undefined,
    private readonly faults: FaultList,
  ) {}

  /** A `superseded` checkpoint may be by a key that has since been lost or withdrawn. */
  add(note: string, { source, superseded }: { source?: string; superseded?: boolean } = {}): Claim | undefined {
    const checked = verifyCheckpoint(note, this.trust ?? { keys: [] });
    const untrusted = "problem" in checked && checked.problem === "untrusted";
    if ("problem" in checked && !(untrusted && (superseded || !this.trust))) {
      const detail = `It is from ${source ?? "the database"}. ${checked.reason}`;
      this.faults.add("checkpoint_invalid", { detail: untrusted ? `${detail} ${AFTER_ROTATION}` : detail });
      return undefined;
    }
    const checkpoint = parseCheckpoint(note);
    if (!checkpoint?.size) return undefined;
    const key = "key" in checked ? checked.key : undefined;
    const claim = { ...checkpoint, source, trusted: Boolean(key), countersigned: Boolean(key?.mlDsa65) };
    this.#pending.set(claim.size, [...(this.#pending.get(claim.size) ?? []), claim]);
    return claim;
  }

  reach(tree: Frontier): void {
    for (const claim of this.#pending.get(tree.size) ?? []) {
      if (!claim.root.equals(tree.root())) this.#contradict(claim, "and the stored ones give another root");
      else if (claim.trusted) this.upheld.push(claim);
    }
    this.#pending.delete(tree.size);
  }

  finish(tree: Frontier): void {
    for (const claim of [...this.#pending.values()].flat()) this.#contradict(claim, `and the ledger has ${tree.size}`);
  }

  #contradict({ size, source }: Claim, how: string): void {
    this.faults.add(source ? "log_rolled_back" : "log_altered", {
      detail: `The checkpoint in ${source ?? "the database"} covers ${size} batches, ${how}.`,
    });
  }
}
