import { inWords } from "../lib/format.js";
import type { Term } from "../lib/words.js";
import { Icon } from "./icon.js";

export const Badge = ({ term, prefix }: { term: Term; prefix?: string }) => (
  <span class={`badge ${term.tone}`} title={term.means}>
    {term.tone !== "plain" && <Icon name={term.tone} />}
    {prefix ? `${prefix} ${term.label.toLowerCase()}` : term.label}
  </span>
);

/** What the Guardian answered. */
export const DecisionWord = ({ decision }: { decision?: string | null }) =>
  decision ? <span class={`decision series-${decision}`}>{inWords(decision)}</span> : <span class="muted">–</span>;
