// What queries should find in simulated native records, worked out from their text alone.
import type { Page } from "../../src/model/answers/common.js";

export interface Counted {
  session: string;
  request: string;
  at: number;
  method: string;
  agent?: string;
  host?: string;
  tool?: string;
  decision?: string;
  policy?: string;
  rule?: string;
  reasons: string[];
  class?: string;
  isStep: boolean;
}

/** One entry for each pair. The traffic must have no planted incidents. */
export function census(lines: string[]): Counted[] {
  const pairs = new Map<string, Counted>();
  const agents = new Map<string, string>();
  for (const { request, response, failure, host, ...report } of lines.map((line) => JSON.parse(line))) {
    const { metadata, payload, request_id: id = report.request_id, timestamp } = request?.params ?? {};
    const session = metadata?.session_id ?? report.session_id;
    const method = request?.method ?? report.method;
    const isStep = !["handshake/hello", "system/ping"].includes(method);
    const pair = pairs.get(session + id) ?? { session, request: id, method, isStep, host, reasons: [], at: 0 };
    pairs.set(session + id, pair);
    if (failure) pair.class = failure.class;
    pair.at = timestamp ? Date.parse(timestamp) : pair.at || Date.parse(report.observed_at);
    if (!request) continue;
    agents.set(session, metadata.agent_id);
    const { decision, policy_references: [policy] = [], reason_codes: reasons = [] } = response?.result ?? {};
    const tool = /toolCall/.test(method) ? payload.tool.name : undefined;
    Object.assign(pair, { tool, decision: isStep ? decision : undefined, reasons });
    Object.assign(pair, { policy: policy?.policy_id, rule: policy?.rule_id });
  }
  return [...pairs.values()].map((pair) => ({ ...pair, agent: agents.get(pair.session) }));
}

export function countBy<Item>(items: Item[], keyOf: (item: Item) => unknown): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const key of items.map((item) => String(keyOf(item) ?? null))) counts[key] = (counts[key] ?? 0) + 1;
  return counts;
}

export async function allPages<Item>(page: (cursor: string | undefined) => Promise<Page<Item>>): Promise<Item[]> {
  const items: Item[] = [];
  for (let next: string | null | undefined; next !== null; ) {
    const found = await page(next);
    items.push(...found.items);
    next = found.next;
  }
  return items;
}
