import { entryHash, GENESIS } from "../acs/chain.js";
import type { Chain, Held, Point, Segment } from "../model/session.js";

// Records come in any order, so a chain is a set of segments that are joined as their ends meet.
// In order, there is only ever one.

/** Every subset of this many unanswered requests is tried: at most 4,095 of them. */
export const MAX_SUBSET = 12;
/** Subsets of this few are always tried. Larger searches draw on an allowance, so a session's cost stays linear. */
const FREE_SUBSET = 4;
const FIRST_ALLOWANCE = 8 * 2 ** MAX_SUBSET;
const ALLOWANCE_PER_HEAD = 32;
const MAX_HELD = 64;
export const MAX_SEGMENTS = 1024;
/** Heads kept for another try while the recipe has reproduced none; fewer once sessionStart has failed it. */
const RECIPE_TRIALS = 192;
const RECIPE_TRIALS_AFTER_START = 4;
/** How far the order of a chain may differ from that of its requests' timestamps. */
const REORDER_MS = 60_000;

export const newChain = (): Chain => ({ segments: [], held: [], bridged: [], heads: 0, abandoned: 0 });

export function addSegment(chain: Chain, added: Segment, pinned: boolean): void {
  if (chain.scattered) return;
  chain.segments.push(added);
  connect(chain, added);
  bridge(chain);
  if (chain.segments.length === 1) {
    const { from, last } = chain.segments[0] ?? added;
    if (from === GENESIS && chain.held.length > 0) {
      chain.held = chain.held.filter(({ time }) => time >= last.time - REORDER_MS);
    }
  } else if (chain.segments.length > MAX_SEGMENTS) scatter(chain);
  else if (!chain.recipeProven && !pinned) abandonOldest(chain);
}

function scatter(chain: Chain): void {
  chain.scattered = true;
  chain.segments = [];
  chain.bridged = [];
}

/** Entries have come for a head that was published without them. */
export function supplyEntries(chain: Chain, added: Segment, pinned: boolean): void {
  const waiting = chain.segments.find(({ opening }) => opening?.hash === added.to);
  if (waiting) {
    waiting.from = added.from;
    waiting.opening = undefined;
    waiting.entries += added.entries - 1;
    connect(chain, waiting);
  } else if (chain.abandoned > 0 && !chain.recipeProven) {
    chain.abandoned--;
    addSegment(chain, added, pinned);
  }
}

export function hold(chain: Chain, request: Held): void {
  // Once heads have been given up on, no subset can make the chain whole.
  if (chain.abandoned > 0 && !chain.recipeProven) return;
  chain.held.splice(chain.held.findLastIndex(({ time }) => time <= request.time) + 1, 0, request);
  const forgotten = chain.held.length > MAX_HELD ? chain.held.shift() : undefined;
  if (forgotten) chain.forgottenUntil = Math.max(chain.forgottenUntil ?? 0, forgotten.time);
  bridge(chain);
}

/** Stops holding a request. If the chain has already taken it in, returns the hash of its entry. */
export function release(chain: Chain, mark: string): string | undefined {
  if (chain.held.length > 0) chain.held = chain.held.filter((request) => request.mark !== mark);
  return chain.bridged.find((request) => request.mark === mark)?.hash;
}

/** A request refused as a replay stays held: the Guardian has seen it before. True if the chain contradicts another. */
export function refuse(chain: Chain, mark: string, how: NonNullable<Held["refused"]>): boolean {
  if (how === "outright") release(chain, mark);
  const request = [...chain.held, ...chain.bridged].find((one) => one.mark === mark);
  if (request) request.refused = how;
  return request?.refused === "outright";
}

/** A bridged request's own head has come, so its pair now tells that it is in the chain. Returns its refusal. */
export function confirm(chain: Chain, mark: string, point: Point): Held["refused"] {
  const index = chain.bridged.findIndex((request) => request.mark === mark);
  const [request] = index < 0 ? [] : chain.bridged.splice(index, 1);
  if (request?.next) checkOrder(chain, point, request.next);
  // A chain that was begun with this request has had no point for it until now.
  const home = request && inOrder(chain).find(({ last }) => last.time >= point.time);
  if (home?.from === GENESIS && point.time < home.first.time) home.first = point;
  return request?.refused;
}

function checkOrder(chain: Chain, earlier: Point, later: Point): void {
  const sameTranscript = earlier.transcript && later.transcript && earlier.where.stream === later.where.stream;
  if (sameTranscript && earlier.where.position > later.where.position) chain.disorder ??= later;
}

/**
 * Segments in the order of their requests; on equal times, in the order of arrival. Agents choose those times, so a
 * segment counts as older than the session's start only if nothing else says that it is younger.
 */
export function inOrder({ segments }: Chain): Segment[] {
  if (segments.length < 2) return [...segments];
  const byTime = segments.toSorted((a, b) => a.first.time - b.first.time);
  const start = byTime.find(({ from, startsSession }) => from === GENESIS && startsSession);
  if (!start) return byTime;
  const { time, where } = start.first;
  const isOlder = ({ last, endsSession }: Segment) =>
    last.time < time && !endsSession && (last.where.stream !== where.stream || last.where.position < where.position);
  return [...byTime.filter(isOlder), start, ...byTime.filter((segment) => segment !== start && !isOlder(segment))];
}

export const heldBetween = (chain: Chain, before: Segment | undefined, after: Segment): Held[] =>
  chain.held.filter(({ time }) => time >= (before?.last.time ?? 0) && time <= after.first.time);

const follows = (hash: string, { from, opening }: Segment): boolean =>
  opening ? entryHash(opening.content, hash) === opening.hash : from === hash;

function connect(chain: Chain, segment: Segment): void {
  let joined = segment;
  if (segment.from !== GENESIS) {
    const before = chain.segments.findLast((other) => other !== segment && follows(other.to, segment));
    if (before) joined = join(chain, before, segment);
    else if (follows(GENESIS, segment)) begin(chain, segment);
  }
  const after = chain.segments.find((other) => other !== joined && other.from !== GENESIS && follows(joined.to, other));
  if (after) join(chain, joined, after);
}

function join(chain: Chain, before: Segment, after: Segment): Segment {
  if (after.opening) chain.recipeProven = true;
  checkOrder(chain, before.last, after.first);
  before.beforeEnd = after.beforeEnd ?? before.to;
  // A record that fills only part of a gap does not renew its grace.
  before.since = Math.min(before.since, after.since);
  before.to = after.to;
  before.entries += after.entries;
  before.last = after.last;
  before.endsSession = after.endsSession;
  chain.segments.splice(chain.segments.lastIndexOf(after), 1);
  return before;
}

function begin(chain: Chain, segment: Segment): void {
  if (segment.opening) chain.recipeProven = true;
  segment.from = GENESIS;
  segment.opening = undefined;
  segment.tried = undefined;
}

/** Tries to close each gap with requests that got no head. */
function bridge(chain: Chain): void {
  if (chain.held.length === 0) return;
  let before: Segment | undefined;
  for (const segment of inOrder(chain)) {
    if (segment.from === GENESIS || !bridgeTo(chain, before, segment)) before = segment;
  }
  // Forgetting one would let a later refusal of it pass unnoticed.
  if (chain.bridged.length > MAX_SEGMENTS) scatter(chain);
}

/** True if `segment` became part of `before`. */
function bridgeTo(chain: Chain, before: Segment | undefined, segment: Segment): boolean {
  const between = heldBetween(chain, before, segment);
  const earlier = chain.held.filter(({ time }) => time <= segment.first.time).slice(-MAX_SUBSET);
  const later = chain.held.filter(({ time }) => time > segment.first.time && time <= segment.first.time + REORDER_MS);
  const candidates = [...earlier, ...later].slice(0, MAX_SUBSET);
  const attempt = [before?.to.slice(0, 8), between.length, ...candidates.map(({ mark }) => mark.slice(0, 4))].join();
  if (candidates.length === 0 || segment.tried === attempt) return false;
  segment.tried = attempt;

  const cost = candidates.length > FREE_SUBSET ? 2 ** candidates.length : 0;
  const affordable = cost === 0 || (chain.searched ?? 0) + cost <= FIRST_ALLOWANCE + ALLOWANCE_PER_HEAD * chain.heads;
  const searchAll = (start: string) => {
    if (!affordable) return undefined;
    chain.searched = (chain.searched ?? 0) + cost;
    return searchSubsets(start, candidates, 0, segment);
  };
  segment.untried = (!affordable && between.length > FREE_SUBSET) || undefined;

  for (const start of before ? [before.to, GENESIS] : [GENESIS]) {
    const nearest = between.slice(-FREE_SUBSET);
    const path = searchRuns(start, between, segment) ?? searchSubsets(start, nearest, 0, segment) ?? searchAll(start);
    if (!path) continue;
    chain.recipeProven = true;
    chain.held = chain.held.filter((request) => !path.some(({ mark }) => mark === request.mark));
    const next = segment.first.transcript && segment.first;
    chain.bridged.push(...path.map((request) => ({ ...request, next })));
    segment.entries += path.length;
    if (before && start !== GENESIS) return Boolean(join(chain, before, segment));
    begin(chain, segment);
    break;
  }
  return false;
}

type Path = Chain["bridged"];

/** The common case, whatever the number: the Guardian chained the first few, or all, and then went away. */
function searchRuns(start: string, requests: Held[], target: Segment): Path | undefined {
  const path: Path = [];
  for (const { mark, content, refused } of requests) {
    const hash = entryHash(content, path.at(-1)?.hash ?? start);
    path.push({ mark, hash, refused });
    if (follows(hash, target)) return path;
  }
  return undefined;
}

function searchSubsets(start: string, requests: Held[], first: number, target: Segment): Path | undefined {
  for (const [index, { mark, content, refused }] of requests.entries()) {
    if (index < first) continue;
    const hash = entryHash(content, start);
    const rest = follows(hash, target) ? [] : searchSubsets(hash, requests, index + 1, target);
    if (rest) return [{ mark, hash, refused }, ...rest];
  }
  return undefined;
}

/** Keeps a session from another kind of Guardian from costing more with every step. */
function abandonOldest(chain: Chain): void {
  const lone = chain.segments.filter(({ from, entries }) => from === null && entries === 1);
  const hopeless = chain.abandoned > 0 || lone.some(({ startsSession }) => startsSession);
  const excess = new Set(lone.slice(0, -(hopeless ? RECIPE_TRIALS_AFTER_START : RECIPE_TRIALS)));
  chain.abandoned += excess.size;
  if (excess.size === 0) return;
  chain.segments = chain.segments.filter((segment) => !excess.has(segment));
  chain.held = [];
}
