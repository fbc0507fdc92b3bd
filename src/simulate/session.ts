import type { JsonObject } from "../acs/json.js";
import { SESSION_START, SUBAGENT_START, SUBAGENT_STOP, TURN_END, TURN_START } from "../acs/protocol.js";
import { act, hearUser, respond, takeInventory, trigger } from "./activities.js";
import { Agent } from "./agent.js";
import { PROFILES, type Profile, ROLES, SHELL } from "./catalog.js";
import { INCIDENTS, type Incident, type IncidentName } from "./incidents.js";
import { METHODS } from "./messages.js";
import type { Settings } from "./options.js";
import { EPISODE_STEPS, type SessionPlan } from "./plan.js";
import { verdict } from "./policy.js";
import { Random } from "./random.js";
import { toLines } from "./records.js";
import { SessionBuilder } from "./session-builder.js";
import { prose, sentence } from "./text.js";

/** The lines of one record, which stay together, and when they were written. */
export interface Emission {
  sessionId: string;
  at: number;
  lines: string[];
}

export type Emissions = Generator<Emission, void>;

/** A top-level session, with its subagent's records in the midst of its own. */
export const playSession = (plan: SessionPlan, settings: Settings, startTime: number): Emissions =>
  play(createAgent(plan, settings, startTime), plan, settings);

const incidentOf = (plan: SessionPlan): Incident | undefined => plan.incident && INCIDENTS[plan.incident];

function createAgent(plan: SessionPlan, settings: Settings, startTime: number, parent?: Agent): Agent {
  const random = new Random(`${plan.seed}/cast`);
  const incident = incidentOf(plan);
  // Incidents are told with shell commands.
  const suits = ({ tools, tracksProvenance }: Profile) =>
    tools.includes(SHELL) && (tracksProvenance || !incident?.withProvenance);
  const profile = random.pick(incident ? PROFILES.filter(suits) : PROFILES);
  const role = random.pick(ROLES);
  const user = parent?.user ?? { user_id: `${role}-${random.integer(1, 25)}`, roles: [role] };
  const { agentId, platform, environment } = profile;
  const metadata: JsonObject = { agent_id: agentId, platform, environment, user_context: user };
  if (parent?.session.turnId !== undefined) metadata.parent_turn_id = parent.session.turnId;

  const { key, entries, format, largeSteps } = settings;
  // A gateway blocks every step whose decision fails.
  const posture = format === "transcript" ? "fail_closed" : (incident?.posture ?? profile.posture);
  const session = new SessionBuilder({ seed: plan.seed, startTime, key, entries, posture, metadata });
  const { failureRate, outage } = incident === undefined ? settings : { failureRate: 0, outage: undefined };
  const host =
    parent?.conditions.host ?? (settings.hosts > 0 ? `host-${(plan.index % settings.hosts) + 1}` : undefined);
  return new Agent(session, profile, user, { format, failureRate, largeSteps, outage, host }, plan.steps);
}

function* play(agent: Agent, plan: SessionPlan, settings: Settings, parent?: Agent): Emissions {
  const endsLog = incidentOf(plan)?.endsLog ?? false;
  const hasEpisode = plan.incident !== undefined || plan.subagent !== undefined;
  const reserved = 1 + (hasEpisode ? EPISODE_STEPS : 0);
  agent.awaitGuardian();
  open(agent, reserved, incidentOf(plan), parent);

  if (hasEpisode) {
    yield* converse(agent, reserved + (endsLog ? 0 : Math.floor((agent.stepsLeft - reserved) / 2)));
    const turn = agent.profile.usesTurns ? startTurn(agent, false) : undefined;
    hearUser(agent);
    if (endsLog) yield* work(agent, 0);
    yield* drain(agent);
    if (plan.incident !== undefined) plantIncident(agent, plan.incident, settings);
    if (plan.subagent !== undefined) yield* delegate(agent, plan.subagent, settings);
    if (!endsLog) turn?.end();
  }
  if (!endsLog) {
    yield* converse(agent, 1);
    agent.awaitGuardian();
    agent.session.end({}, verdict(agent.random, "allow"));
  }
  yield* drain(agent);
}

function open(agent: Agent, reserved: number, incident?: Incident, parent?: Agent): void {
  const { tracksProvenance, usesTurns } = agent.profile;
  const profiles = ["acs-core", "acs-inspect", "acs-audit", ...(tracksProvenance ? ["acs-provenance"] : [])];
  if (incident?.opening) incident.opening(agent);
  else {
    agent.session.hello(
      { provenance_producer: tracksProvenance ? "deterministic" : "none", profiles_supported: profiles },
      { profiles_accepted: profiles, methods_evaluated: METHODS.filter((method) => method !== incident?.unevaluated) },
    );
  }
  const payload = { user_identity: { ...agent.user, authentication_method: "oidc" }, policy_mode: "moderate" };
  // A denied session goes no further, which only the shortest can afford.
  if (agent.stepsLeft === 2 && parent === undefined) agent.decided(SESSION_START, payload, { deny: {} });
  else agent.answered(SESSION_START, payload);
  if (agent.stepsLeft > reserved) trigger(agent, parent ? "system" : usesTurns ? "user_message" : "scheduled");
  if (agent.stepsLeft > reserved) takeInventory(agent);
}

/** Turn after turn, or the same steps with no turns around them, until `reserved` steps are left. */
function* converse(agent: Agent, reserved: number): Emissions {
  const { usesTurns } = agent.profile;
  while (agent.stepsLeft > reserved) {
    if (usesTurns && agent.stepsLeft - reserved === 1) {
      trigger(agent, "system");
      break;
    }
    const turn = usesTurns ? startTurn(agent, true) : undefined;
    if (turn?.denied !== true) {
      const leastLeft = reserved + (turn === undefined ? 0 : 1);
      const leftAtEnd = Math.max(leastLeft, agent.stepsLeft - agent.random.integer(6, 24));
      if (usesTurns && agent.stepsLeft > leftAtEnd) hearUser(agent);
      yield* work(agent, leftAtEnd + 1);
      if (agent.stepsLeft > leftAtEnd) respond(agent);
    }
    turn?.end();
    yield* drain(agent);
  }
}

function* work(agent: Agent, reserved: number): Emissions {
  while (agent.stepsLeft > reserved) {
    act(agent, agent.stepsLeft - reserved);
    yield* drain(agent);
  }
}

function startTurn(agent: Agent, mayBeDenied: boolean): { denied: boolean; end(): void } {
  const { chain } = agent.session;
  const turnId = agent.random.uuid();
  const payload: JsonObject = { turn_id: turnId, triggered_by: "user_message" };
  const { parentTurnId } = agent;
  if (parentTurnId !== undefined) payload.parent_turn_id = parentTurnId;
  const { proceeds } = mayBeDenied
    ? agent.decided(TURN_START, payload, { deny: {} })
    : agent.answered(TURN_START, payload);
  const before = { entries: chain.entries, toolCalls: agent.toolCalls };
  const end = () =>
    agent.answered(TURN_END, {
      turn_id: turnId,
      outcome: proceeds ? "completed" : "denied_at_start",
      step_count: chain.entries - before.entries,
      tool_call_count: agent.toolCalls - before.toolCalls,
    });
  return { denied: !proceeds, end };
}

function plantIncident(agent: Agent, name: IncidentName, settings: Settings): void {
  const requestId = INCIDENTS[name].plant(agent);
  settings.onIncident?.({ name, sessionId: agent.session.sessionId, requestId });
}

function* delegate(parent: Agent, plan: SessionPlan, settings: Settings): Emissions {
  const child = createAgent(plan, settings, parent.session.now, parent);
  const { sessionId, chain } = child.session;
  const { agentId, name, model } = child.profile;
  child.parentTurnId = parent.session.turnId;
  parent.answered(SUBAGENT_START, {
    subagent_session_id: sessionId,
    parent_session_id: parent.session.sessionId,
    parent_step_id: parent.lastStepId,
    intent_derivation: "derived_from_parent",
    subagent_intent: { raw: sentence(parent.random) },
    subagent_descriptor: { agent_id: agentId, agent_name: name, model_id: model },
  });
  yield* drain(parent);

  child.session.now = parent.session.now;
  yield* play(child, plan, settings, parent);
  parent.session.now = child.session.now;

  const stop: JsonObject = {
    subagent_session_id: sessionId,
    outcome: "completed",
    final_chain_hash: chain.head,
    subagent_step_count: chain.steps,
  };
  if (parent.profile.tracksProvenance) stop.summary = parent.datum(parent.text(prose), "agent_generated", agentId);
  parent.answered(SUBAGENT_STOP, stop);
}

function* drain({ session, conditions, strayLines }: Agent): Emissions {
  for (const record of session.records.splice(0)) {
    if (conditions.host !== undefined) record.host = conditions.host;
    const lines = [...strayLines.splice(0), ...toLines(record, conditions.format)];
    yield { sessionId: session.sessionId, at: Date.parse(record.observed_at), lines };
  }
}
