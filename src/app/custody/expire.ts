import { isLockTimeout } from "../../ledger/custody.js";
import type { Database } from "../../ledger/database.js";
import {
  activeSessionsSince,
  type Claim,
  claimsOn,
  daysOlderThan,
  expireDay,
  type StoredDay,
} from "../../ledger/expiry.js";
import { UserError } from "../../model/errors.js";
import { pause } from "../waking.js";

const TRIES = 4;
const BETWEEN_TRIES_MS = 2000;
const MAX_LISTED_CLAIMS = 100;

export interface ExpiryRequest {
  days: number;
  /** Sinks that need not have had the content, such as one that is no longer used. */
  ignoredSinks: string[];
  /** Expire the old part of a session that is still under way. */
  includeActive: boolean;
  dryRun: boolean;
  by: string;
}

export interface Expiry {
  expired: StoredDay[];
  /** Days that are past the retention period, with the first of the claims that keep them. */
  kept: (StoredDay & { claims: Claim[] })[];
}

/** Drops whole days, each with one tombstone. It reads the last two days' sessions, and no step or record. */
export async function expire(database: Database, request: ExpiryRequest): Promise<Expiry> {
  const old = await daysOlderThan(database, request.days);
  const newest = old.at(-1)?.day;
  const active = newest === undefined || request.includeActive ? [] : await activeSessionsSince(database, newest);
  const expiry: Expiry = { expired: [], kept: [] };
  for (const stored of old) {
    const claims = [
      ...(await claimsOn(database, stored.day)).filter(
        ({ kind, name }) => kind === "hold" || !request.ignoredSinks.includes(name),
      ),
      ...active.flatMap(({ id, first_day: first }): Claim[] =>
        first <= stored.day ? [{ kind: "active_session", name: id }] : [],
      ),
    ];
    if (claims.length > 0) expiry.kept.push({ ...stored, claims: claims.slice(0, MAX_LISTED_CLAIMS) });
    else {
      if (!request.dryRun) await drop(database, stored.day, request);
      expiry.expired.push(stored);
    }
  }
  return expiry;
}

async function drop(database: Database, day: string, { days, ignoredSinks, by }: ExpiryRequest): Promise<void> {
  for (let tries = 1; ; tries++) {
    try {
      await expireDay(database, day, days, ignoredSinks, by);
      return;
    } catch (error) {
      if (!isLockTimeout(error)) throw error;
      if (tries === TRIES) {
        throw new UserError(
          `Expiry stopped at ${day}: something has been reading the ledger's content for a while, such as verify or a backup. Run it again later.`,
        );
      }
      await pause(BETWEEN_TRIES_MS);
    }
  }
}
