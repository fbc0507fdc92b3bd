import { randomBytes } from "node:crypto";
import { sha256Hex } from "../acs/chain.js";
import type { LiveToken, TokenStore } from "../ledger/tokens.js";
import type { Holder, Right } from "../model/answers/access.js";
import { UserError } from "../model/errors.js";
import { quoted } from "../model/text.js";
import { pause } from "./waking.js";

/** Lets a secret scanner, or a person, tell what a leaked token is for. */
const PREFIX = "acst_";
/** No colon, which separates the parts of a stream's name. */
const NAME = /^[A-Za-z0-9][\w.@-]{0,63}$/;

export function newToken(name: string, rights: Right[]): { token: string; stored: LiveToken } {
  const token = PREFIX + randomBytes(32).toString("base64url");
  return { token, stored: { sha256: sha256Hex(token), name, rights } };
}

/** The token itself, which is stored nowhere. */
export async function createToken(store: TokenStore, name: string, rights: Right[]): Promise<string> {
  if (!NAME.test(name)) {
    throw new UserError("A token's name starts with a letter or digit, and has up to 64 of them and of . _ - @.");
  }
  const { token, stored } = newToken(name, rights);
  if (await store.add(stored)) return token;
  throw new UserError(`There is already a token named ${quoted(name)}. Revoke it first, or choose another name.`);
}

export async function revokeToken(store: TokenStore, name: string): Promise<void> {
  // The name is not repeated: it may be a token, pasted by mistake.
  if (!(await store.revoke(name))) {
    throw new UserError('No live token has that name. "acs-trail tokens list" shows the names.');
  }
}

/** The longest that a revoked token still works. */
const TRUSTED_FOR_MS = 2000;
/** However many unknown tokens are presented, the database is asked no more often than this. */
const RELOAD_EVERY_MS = 100;
const OVERDUE_MS = 3000;

/** A worker's view of the live tokens. */
export class TokenChecker {
  #holders = new Map<string, Holder>();
  #currentAt = Number.NEGATIVE_INFINITY;
  #askedAt = Number.NEGATIVE_INFINITY;
  #loading: Promise<void> | undefined;

  constructor(private readonly store: Pick<TokenStore, "live">) {}

  /** Undefined for an unknown or revoked token. Rejects, within seconds, if the database cannot say. */
  async holderOf(token: string): Promise<Holder | undefined> {
    const sha256 = sha256Hex(token);
    // A token that is not known may have been made a moment ago.
    const neededAt = performance.now() - (this.#holders.has(sha256) ? TRUSTED_FOR_MS : 0);
    while (this.#currentAt < neededAt) {
      this.#loading ??= this.#reload();
      await this.#loading;
    }
    return this.#holders.get(sha256);
  }

  /** By the tokens as they were last read, however long ago. */
  lastHolderOf(token: string): Holder | undefined {
    return this.#holders.get(sha256Hex(token));
  }

  /** Rejects once overdue, and stays in `#loading` until the query ends: a stuck database gets no second one. */
  #reload(): Promise<void> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Error("the database does not answer")), OVERDUE_MS);
      this.#load()
        .finally(() => {
          clearTimeout(timer);
          this.#loading = undefined;
        })
        .then(resolve, reject);
    });
  }

  async #load(): Promise<void> {
    await pause(Math.max(0, this.#askedAt + RELOAD_EVERY_MS - performance.now()));
    this.#askedAt = performance.now();
    const rows = await this.store.live();
    this.#holders = new Map(rows.map(({ sha256, name, rights }) => [sha256, { name, rights }]));
    this.#currentAt = this.#askedAt;
  }
}
