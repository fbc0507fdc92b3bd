import type { Verification } from "../../../model/answers/evidence.js";
import type { Step } from "../../../model/answers/steps.js";
import type { Params } from "../../lib/route.js";

export type Fault = Verification["session"]["faults"][number];

// In the address, `step` is a request id, `record` stands in for a step that has none, and `in` names a subagent's session.

export const selecting = ({ session_id, request_id, record }: Step, rootId: string): Params => ({
  step: request_id ?? undefined,
  record: request_id === null ? String(record) : undefined,
  in: session_id === rootId ? undefined : session_id,
});

export const NO_SELECTION: Params = { step: undefined, record: undefined, in: undefined };

export const isSelected = (step: Step, params: Params, rootId: string): boolean =>
  step.session_id === (params.in ?? rootId) &&
  (params.step ? step.request_id === params.step : step.request_id === null && String(step.record) === params.record);

/** Commas part the ids, so a comma within one is escaped. */
export const writeIds = (ids: Iterable<string>): string =>
  [...ids].map((id) => id.replaceAll("%", "%25").replaceAll(",", "%2C")).join(",");

export const readIds = (text = ""): Set<string> =>
  new Set(
    text
      .split(",")
      .filter(Boolean)
      .map((id) => id.replaceAll("%2C", ",").replaceAll("%25", "%")),
  );

/** The step at which each fault lies. Of a request id's several uses, it is the last that began by the fault's record. */
export function placeFaults(faults: Fault[], steps: Step[]): Map<Step, Fault> {
  const places = new Map<Step, Fault>();
  for (const fault of faults) {
    const named = steps.filter(({ request_id, record }) =>
      fault.request_id === null ? record === fault.record : request_id === fault.request_id,
    );
    const step = named.findLast(({ record }) => record <= (fault.record ?? -1)) ?? named[0];
    if (step && !places.has(step)) places.set(step, fault);
  }
  return places;
}
