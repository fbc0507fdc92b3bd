import type { Outcome } from "../../model/step.js";
import { count, dateTime } from "../lib/format.js";
import { sessionHref } from "../lib/route.js";
import { OUTCOME_TERMS } from "../lib/words.js";
import { Badge } from "./badge.js";
import { Text } from "./text.js";

const SHORT_ID_LENGTH = 8;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

export const Time = ({ at }: { at: string | null }) => (at ? <time dateTime={at}>{dateTime(at)}</time> : <Text />);

export const SessionLink = ({ id, step, short }: { id: string; step?: string | null; short?: boolean }) => (
  <a href={sessionHref(id, { step })}>
    <Text value={short && UUID.test(id) ? id.slice(0, SHORT_ID_LENGTH) : id} mono />
  </a>
);

/** The outcomes other than `decided`, worst first. */
export const troubles = (outcomes: Partial<Record<Outcome, number>>): Outcome[] =>
  (Object.keys(OUTCOME_TERMS) as Outcome[]).filter((outcome) => outcome !== "decided" && outcomes[outcome]);

export const OutcomeCounts = ({ outcomes }: { outcomes: Partial<Record<Outcome, number>> }) => (
  <>
    {troubles(outcomes).map((outcome) => (
      <Badge key={outcome} term={OUTCOME_TERMS[outcome]} prefix={count(outcomes[outcome] ?? 0)} />
    ))}
  </>
);
