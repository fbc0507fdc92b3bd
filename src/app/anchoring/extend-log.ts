import { type Checkpoint, type Signer, signCheckpoint } from "../../evidence/checkpoint.js";
import { Frontier, frontierNodes } from "../../evidence/log-tree.js";
import { leafHash } from "../../evidence/merkle.js";
import type { Sql } from "../../ledger/database.js";
import { readLeaves, readNodes, storeCheckpoint } from "../../ledger/log.js";
import { UserError } from "../../model/errors.js";

const LEAVES_AT_ONCE = 10_000;

/** Signing has stopped, and an operator must act. The check is made again each time, so a remedy takes at once. */
export class CannotSign extends UserError {}

export const NEW_LOG = 'After a real restore, run "acs-trail checkpoint --new-log".';
const VERIFY = 'Run "acs-trail verify --all".';

/** The right edge of the stored tree, which is trusted only as far as it is the one that was signed. */
export async function signedFrontier(sql: Sql, signed: Checkpoint | undefined): Promise<Frontier> {
  if (!signed?.size) return new Frontier();
  const { size, root } = signed;
  const ids = frontierNodes(size);
  const lookup = await readNodes(sql, [...ids, { level: 0, index: size - 1 }]);
  const hashes = ids.flatMap(({ level, index }) => lookup(level, index) ?? []);
  const frontier = hashes.length === ids.length ? new Frontier(size, hashes) : undefined;
  if (!frontier?.root().equals(root)) {
    throw new CannotSign(`Signing has stopped: the stored Merkle tree is not the one that was signed. ${VERIFY}`);
  }
  const [last] = await readLeaves(sql, size - 1, 1);
  if (!last || !lookup(0, size - 1)?.equals(leafHash(last.leaf))) {
    throw new CannotSign(`Signing has stopped: batch ${size - 1} is not the one that was signed. ${VERIFY}`);
  }
  return frontier;
}

/** Appends the batches after `frontier`, and stores and returns their checkpoint. Undefined if there are none. */
export async function extendLog(sql: Sql, frontier: Frontier, signer: Signer): Promise<string | undefined> {
  const leaves = await readLeaves(sql, frontier.size, LEAVES_AT_ONCE);
  if (leaves.length === 0) return undefined;
  const nodes = leaves.flatMap(({ seq, leaf }) => {
    if (seq === frontier.size) return frontier.append(leafHash(leaf));
    throw new CannotSign(`Signing has stopped: batch ${frontier.size} is missing from the ledger. ${VERIFY}`);
  });
  const note = signCheckpoint({ origin: signer.origin, size: frontier.size, root: frontier.root() }, signer);
  await storeCheckpoint(sql, signer.origin, note, nodes);
  return note;
}
