import { userInfo } from "node:os";
import type { Warrant } from "../ledger/custody.js";
import { UserError } from "../model/errors.js";
import { label, MAX_LABEL_LENGTH } from "../model/text.js";

const MAX_REASON_LENGTH = 1000;

export function whoAsks(by: string | undefined): string {
  if (by !== undefined) return checked("--by", by, MAX_LABEL_LENGTH);
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no name.
    return "unknown";
  }
}

export const warrantOf = ({ reason, by }: { reason: string; by?: string }): Warrant => ({
  reason: checked("--reason", reason, MAX_REASON_LENGTH),
  by: whoAsks(by),
});

function checked(option: string, text: string, limit: number): string {
  if (text.trim() === "" || text.length > limit) throw new UserError(`${option} needs 1 to ${limit} characters.`);
  return label(text, limit);
}

export const signedLine = (what: string, signed: boolean): string =>
  signed
    ? `${what} is in the log, under a signed checkpoint.`
    : `${what} is in the log, but no checkpoint covers it yet. The next worker that has the keys signs and exports it.`;
