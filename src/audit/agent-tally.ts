import type { AgentReport, MethodResult, ProfileResult, RequirementResult, Status } from "../model/answers/report.js";
import type { Session } from "../model/session.js";
import type { Terms } from "../model/step.js";
import { ALGORITHMS, PROFILES } from "./name-sets.js";
import { evaluates, timeoutOf } from "./outcome.js";
import { type Judgement, MANDATORY_PROFILE, REQUIRED_HOOKS, REQUIREMENTS, Seen } from "./requirements.js";

const MAX_EXAMPLES = 3;
const MAX_OTHER_PROFILES = 16;

type Counts = Record<Judgement, number> & { examples: string[] };
interface Claimed {
  offered: number;
  accepted: number;
  judged: number;
  requirements: Counts[];
}

/** Sessions that made the same handshake, as most of an agent's do. */
interface Handshake {
  methods?: string[];
  terms?: Terms;
  sessions: number;
}

/** What one agent's sessions claimed and showed. It grows with their distinct handshakes, not with their number. */
export class AgentTally {
  readonly #posture = { fail_open: 0, fail_closed: 0, unstated: 0 };
  readonly #profiles = new Map(PROFILES.known.map((name) => [name, newClaimed(name)]));
  readonly #handshakes = new Map<string, Handshake>();
  #completed = 0;
  #algorithms = 0;

  add(session: Session): void {
    const seen = new Seen(session);
    const { offered = [0], accepted = [0], algorithms = 0 } = seen.traffic;
    const terms = seen.has("handshake") ? session.terms : undefined;
    this.#posture[terms?.posture ?? "unstated"]++;
    this.#algorithms |= algorithms;
    if (terms) this.#noteHandshake(seen.methods, terms);

    for (const name of PROFILES.unpack(offered)) this.#claimed(name).offered++;
    const names = PROFILES.unpack(accepted);
    for (const name of names) this.#claimed(name).accepted++;
    for (const name of new Set([MANDATORY_PROFILE, ...names])) {
      const claimed = this.#claimed(name);
      claimed.judged++;
      for (const [index, counts] of claimed.requirements.entries()) {
        const judgement = REQUIREMENTS.get(name)?.[index]?.judge(seen) ?? "not_observable";
        counts[judgement]++;
        if (judgement === "not_met") counts.examples = [...counts.examples, session.id].sort().slice(0, MAX_EXAMPLES);
      }
    }
  }

  get result(): Pick<AgentReport, "handshakes" | "posture" | "profiles"> & { algorithms: string[] } {
    const profiles = [...this.#profiles]
      .filter(([name, { offered, judged }]) => offered + judged > 0 || name === MANDATORY_PROFILE)
      .map(([name, claimed]) => profileResult(name, claimed));
    const algorithms = ALGORITHMS.unpack([this.#algorithms]);
    return { handshakes: this.#completed, posture: this.#posture, profiles, algorithms };
  }

  /** The methods that any handshake lists, or should list. */
  get listed(): string[] {
    return [...this.#handshakes.values()].flatMap(({ methods = [], terms }) => [
      ...REQUIRED_HOOKS,
      ...methods,
      ...(terms?.methodsEvaluated ?? []),
    ]);
  }

  claimsOn(method: string | null): Pick<MethodResult, "implemented" | "evaluated" | "timeout_ms"> {
    let [implemented, evaluated, min, max] = [0, 0, Number.POSITIVE_INFINITY, -1];
    for (const { methods = [], terms, sessions } of this.#handshakes.values()) {
      if (method === null) break;
      if (evaluates({ methodsEvaluated: methods }, method)) implemented += sessions;
      if (evaluates({ methodsEvaluated: terms?.methodsEvaluated ?? [] }, method)) evaluated += sessions;
      const timeout = timeoutOf(terms, method);
      [min, max] = [Math.min(min, timeout ?? min), Math.max(max, timeout ?? max)];
    }
    return { implemented, evaluated, timeout_ms: max < 0 ? null : { min, max } };
  }

  #noteHandshake(methods: string[] | undefined, terms: Terms): void {
    const key = JSON.stringify([methods, terms.methodsEvaluated, terms.timeoutMs, terms.timeoutMsByMethod]);
    const handshake = this.#handshakes.get(key) ?? { methods, terms, sessions: 0 };
    this.#handshakes.set(key, handshake);
    handshake.sessions++;
    this.#completed++;
  }

  #claimed(name: string): Claimed {
    const claimed = this.#profiles.get(name) ?? newClaimed(name);
    if (this.#profiles.size < PROFILES.known.length + MAX_OTHER_PROFILES) this.#profiles.set(name, claimed);
    return claimed;
  }
}

function newClaimed(profile: string): Claimed {
  const counts = () => ({ met: 0, not_met: 0, not_observable: 0, not_applicable: 0, examples: [] });
  return { offered: 0, accepted: 0, judged: 0, requirements: (REQUIREMENTS.get(profile) ?? []).map(counts) };
}

function statusOf(parts: Counts[]): Status {
  if (parts.some(({ not_met }) => not_met > 0)) return "not_met";
  const isUnseen = parts.length === 0 || parts.some(({ not_observable }) => not_observable > 0);
  if (parts.some(({ met }) => met > 0)) return isUnseen ? "partly_observed" : "met";
  return isUnseen ? "not_observable" : "not_applicable";
}

function profileResult(profile: string, { requirements: counted, ...sessions }: Claimed): ProfileResult {
  if (sessions.judged === 0) return { profile, ...sessions, status: null, requirements: [] };
  const requirements = counted.map((counts, index): RequirementResult => {
    const { name = "", says = "" } = REQUIREMENTS.get(profile)?.[index] ?? {};
    return { name, says, status: statusOf([counts]), ...counts };
  });
  return { profile, ...sessions, status: statusOf(counted), requirements };
}
