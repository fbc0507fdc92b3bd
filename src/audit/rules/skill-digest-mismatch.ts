import type { CheckedRequest } from "../../model/fact.js";
import { markOf } from "../../model/mark.js";
import { recount } from "../tallies.js";
import type { Rule } from "./rule.js";
import { isTrusted, provisional, sightingOf, worded } from "./step-rule.js";

const NAME = "skill_digest_mismatch";
const SKILL_REGISTER = "steps/skillRegister";
const SKILL_LOAD = "steps/skillLoad";
const MAX_DIGESTS = 32;
const MAX_LOADS = 32;

type Load = [time: number, requestId: string];
/** By a mark of the digest: when it was first registered, and its loads by time. */
type History = Record<string, { registered?: number; loads?: Load[] }>;

function memoOf({ method, summary: { details } }: CheckedRequest): string | undefined {
  const id = method === SKILL_LOAD || method === SKILL_REGISTER ? details["acs.skill.id"] : undefined;
  return id === undefined ? undefined : `skill:${markOf(String(id))}`;
}

/** A skill that this session never registered may have been registered in another, so it is not judged. */
function mismatches(history: History) {
  const first = Math.min(...Object.values(history).map(({ registered = Number.POSITIVE_INFINITY }) => registered));
  return Object.values(history).flatMap(({ registered = Number.POSITIVE_INFINITY, loads = [] }) =>
    loads
      .filter(([time]) => first <= time && time < registered)
      .map(([time, id]) => ({ mark: `${id} ${time}`, requestId: id || undefined, time })),
  );
}

/** Past the bound the earliest and the latest stay, whichever order they came in. */
function withLoad(loads: Load[], load: Load): Load[] {
  const others = loads.filter(([time, id]) => time !== load[0] || id !== load[1]);
  const all = [...others, load].sort((a, b) => a[0] - b[0] || (a[1] < b[1] ? -1 : 1));
  return all.length > MAX_LOADS ? all.toSpliced(MAX_LOADS / 2, 1) : all;
}

export const skillDigestMismatch: Rule = {
  name: NAME,
  severity: "high",
  title: "A skill was allowed to load under a digest that was not registered",
  advice:
    "Compare the skill's definition with the one that was registered, and check what the session did after loading it.",

  needs({ request }, needs) {
    const memo = memoOf(request);
    if (memo !== undefined) needs.memos.add(memo);
  },

  observe({ exchange: { request }, attempt, isAnswer }, bench) {
    const memo = memoOf(request);
    if (memo === undefined || !isAnswer || !isTrusted(attempt)) return;
    if (attempt.decision !== "allow" && attempt.decision !== "modify") return;
    const { time, requestId = "", summary } = request;
    const { "acs.skill.digest.algorithm": algorithm, "acs.skill.digest.value": value } = summary.details;
    const digest = markOf(`${algorithm}:${value}`.toLowerCase());
    const history: History = JSON.parse(bench.book.memos.get(memo) ?? "{}");
    if (!history[digest] && Object.keys(history).length >= MAX_DIGESTS) return;

    const before = mismatches(history);
    const known = history[digest] ?? {};
    if (request.method === SKILL_REGISTER) known.registered = Math.min(known.registered ?? time, time);
    else known.loads = withLoad(known.loads ?? [], [time, requestId]);
    history[digest] = known;
    bench.remember(memo, JSON.stringify(history));
    const now = mismatches(history);
    for (const load of now)
      if (!before.some(({ mark }) => mark === load.mark)) recount(bench.session, NAME, load, 0, 1);
    for (const load of before)
      if (!now.some(({ mark }) => mark === load.mark)) recount(bench.session, NAME, load, 1, 0);
  },

  review(session) {
    const describe = (count: number) =>
      worded(
        count,
        "A skill was loaded under a digest other than its registered one.",
        "skill loads had a digest other than the registered one.",
      );
    return provisional(session, NAME, sightingOf(session, NAME, describe));
  },
};
