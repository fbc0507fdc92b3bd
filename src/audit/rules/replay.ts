import type { Attempt } from "../../model/pair.js";
import { isHeadMark } from "../recorders.js";
import { recount } from "../tallies.js";
import type { Rule } from "./rule.js";
import { sightingOf, worded } from "./step-rule.js";

const NAME = "replay";
const NONCE = "replay:nonce";

const nonceMemo = (nonce: string) => `nonce:${nonce}`;
const isDecided = ({ decision, signature }: Attempt) => decision !== undefined && signature !== "invalid";

export const replay: Rule = {
  name: NAME,
  severity: "high",
  title: "A repeated request got a decision",
  advice: "Check whether the step ran more than once, and why the Guardian did not refuse the repeat with -32005.",

  count({ attempts, claims }) {
    if (attempts.length < 2 && !claims?.repeats) return undefined;
    // Two verdicts under one head are a conflict, and not a repeat.
    const decided = new Set(attempts.filter(isDecided).map((one) => (isHeadMark(one.placeMark) ? one.placeMark : one)))
      .size;
    const repeats = decided === 0 ? 0 : decided - 1 + (claims?.repeats ?? 0);
    return repeats > 0 ? { [NAME]: repeats } : undefined;
  },

  needs({ request: { traits }, answer }, needs) {
    if (answer && traits.nonce !== undefined) needs.memos.add(nonceMemo(traits.nonce));
  },

  /** A nonce's memo holds its earliest use, whichever came first. Every other use is a repeat. */
  observe({ exchange: { request }, pair, attempt, isAnswer }, bench) {
    const { nonce } = request.traits;
    if (nonce === undefined || !isAnswer || !isDecided(attempt)) return;
    if (pair.attempts.some((one) => one !== attempt && one.requestMark === request.mark && isDecided(one))) return;
    const use: [number, string] = [request.time, request.requestId ?? ""];
    const memo = bench.book.memos.get(nonceMemo(nonce));
    const known: typeof use | undefined = memo === undefined ? undefined : JSON.parse(memo);
    if (known?.[1] === use[1]) return;
    const isEarliest = !known || use[0] < known[0] || (use[0] === known[0] && use[1] < known[1]);
    if (isEarliest) bench.remember(nonceMemo(nonce), JSON.stringify(use));
    if (!known) return;
    const [time, requestId] = isEarliest ? known : use;
    recount(bench.session, NONCE, { mark: requestId, requestId: requestId || undefined, time }, 0, 1);
  },

  review(session) {
    const ids = sightingOf(session, NAME, (count) =>
      worded(count, "A request that repeats an id got a decision.", "requests that repeat an id got a decision."),
    );
    const nonces = sightingOf(session, NONCE, (count) =>
      worded(count, "A request that repeats a nonce got a decision.", "requests that repeat a nonce got a decision."),
    );
    if (!ids || !nonces) return ids ? [ids] : nonces && [nonces];
    const description = `${ids.description} ${nonces.description}`;
    return [{ ...(nonces.time < ids.time ? nonces : ids), description, count: ids.count + nonces.count }];
  },
};
