import type { Json, JsonObject } from "../acs/json.js";
import { type Decision, SESSION_START, TOOL_CALL_REQUEST } from "../acs/protocol.js";
import type { Profile } from "./catalog.js";
import { timeOut, unreachable } from "./failures.js";
import { NON_ALLOW_SHARE, type Objection, verdict } from "./policy.js";
import type { Random } from "./random.js";
import type { Format, Request } from "./records.js";
import type { Answer, SessionBuilder } from "./session-builder.js";
import type { Writer } from "./text.js";

const LARGE_STEP_SHARE = 0.002;
/** With escapes and envelopes, such a step still fits in Kafka's default 1 MB message. */
const LARGEST_TEXT = 900_000;
const CONTEXT_STEPS = 8;

export interface Conditions {
  format: Format;
  failureRate: number;
  largeSteps: boolean;
  /** While the Guardian cannot be reached, in epoch milliseconds. */
  outage?: { from: number; to: number };
  host?: string;
}

/** The objections that a hook permits, each with the details that the Guardian would give. */
export type Objections = Partial<Record<Objection, JsonObject>>;

export interface Outcome {
  requestId: string;
  /** Undefined if no decision reached the agent in time. */
  decision: Decision | undefined;
  proceeds: boolean;
}

/** One session's agent: what it remembers, and how its steps fare. Its memory does not grow with the session. */
export class Agent {
  readonly random: Random;
  lastStepId = "";
  toolCalls = 0;
  /** For a subagent, the turn in which its parent waits. */
  parentTurnId: string | undefined;
  /** The latest steps that carried data, which a compaction would summarise. */
  context: { stepId: string; provenanceIds: string[] }[] = [];
  /** Request ids of the registrations, by skill id. */
  readonly registeredSkills = new Map<string, string>();
  hasExtraServer = false;
  handshakeId = "";
  /** The Guardian allows every step, for a story that needs them all. */
  isSpared = false;
  /** Lines that are no record, written before the session's next records. */
  readonly strayLines: string[] = [];

  private provenanceCount = 0;
  private unsentProvenanceIds: string[] = [];

  constructor(
    readonly session: SessionBuilder,
    readonly profile: Profile,
    readonly user: JsonObject,
    readonly conditions: Conditions,
    private budget: number,
  ) {
    this.random = session.random;
  }

  /** Chained steps that the session has yet to take. */
  get stepsLeft(): number {
    return this.budget - this.session.chain.steps;
  }

  get isCutOff(): boolean {
    const { outage } = this.conditions;
    return outage !== undefined && this.session.now >= outage.from && this.session.now < outage.to;
  }

  /** A session neither starts nor ends during an outage. */
  awaitGuardian(): void {
    if (this.isCutOff) this.session.now = this.conditions.outage?.to ?? 0;
  }

  /** Loses the latest record. Its step no longer counts, so that the traffic still has the total asked for. */
  loseLastStep(): void {
    this.session.records.pop();
    this.budget++;
  }

  text(write: Writer): string {
    const isLarge = this.conditions.largeSteps && this.random.chance(LARGE_STEP_SHARE);
    return write(this.random, isLarge ? this.random.skewed(8000, LARGEST_TEXT) : this.random.skewed(30, 900));
  }

  /** A value with its provenance. What the agent generates derives from the last data that it saw. */
  datum(value: Json, origin: string, sourceId?: string, lineage?: string[]): JsonObject {
    if (!this.profile.tracksProvenance) return { value };
    const id = `p${++this.provenanceCount}`;
    this.unsentProvenanceIds.push(id);
    const provenance: JsonObject = { provenance_id: id, origin };
    if (sourceId !== undefined) provenance.source_id = sourceId;
    const parents = lineage ?? (origin === "agent_generated" ? this.context.at(-1)?.provenanceIds : undefined);
    if (parents !== undefined) provenance.derived_from = parents;
    return { value, provenance };
  }

  /** The next request, after some thought. */
  prepare(method: string, payload: JsonObject): Request {
    this.session.now += this.random.skewed(20, 3000);
    return this.session.request(method, payload);
  }

  /** A step that the Guardian answers as given. */
  answered(method: string, payload: JsonObject, answer: Answer = verdict(this.random, "allow")): Outcome {
    if (this.isCutOff && method !== SESSION_START) {
      // An agent makes slow progress while every request waits for a connection.
      const outcome = this.failed(method, payload, unreachable);
      this.session.now += this.random.skewed(5000, 120_000);
      return outcome;
    }
    const { requestId } = this.session.deliver(this.prepare(method, payload), answer);
    const { decision } = answer;
    const proceeds = decision === "allow" || decision === "modify";
    this.lastStepId = requestId;
    if (method === TOOL_CALL_REQUEST) this.toolCalls++;
    const provenanceIds = this.unsentProvenanceIds.splice(0);
    if (proceeds && provenanceIds.length > 0) {
      this.context.push({ stepId: requestId, provenanceIds });
      if (this.context.length > CONTEXT_STEPS) this.context.shift();
    }
    return { requestId, decision, proceeds };
  }

  /** A step that the Guardian allows, or now and then objects to. */
  decided(method: string, payload: JsonObject, objections: Objections): Outcome {
    if (this.isSpared || !this.random.chance(NON_ALLOW_SHARE)) return this.answered(method, payload);
    const decision = this.random.pick(Object.keys(objections) as Objection[]);
    const cited = this.unsentProvenanceIds.length === 0 ? {} : { cited_provenance_ids: [...this.unsentProvenanceIds] };
    return this.answered(method, payload, verdict(this.random, decision, { ...cited, ...objections[decision] }));
  }

  /** Like `decided`, but the decision may fail. Steps that frame a session, turn or skill are spared that. */
  attempted(method: string, payload: JsonObject, objections: Objections): Outcome {
    if (!this.random.chance(this.conditions.failureRate)) return this.decided(method, payload, objections);
    return this.failed(method, payload, this.random.chance(0.5) ? unreachable : timeOut);
  }

  /** A step whose decision never reaches the agent, which then follows its posture. */
  failed(method: string, payload: JsonObject, fail: (agent: Agent, request: Request) => void): Outcome {
    const request = this.prepare(method, payload);
    this.unsentProvenanceIds = [];
    if (method === TOOL_CALL_REQUEST) this.toolCalls++;
    fail(this, request);
    const proceeds = this.session.posture === "fail_open";
    return { requestId: request.params.request_id, decision: undefined, proceeds };
  }
}
