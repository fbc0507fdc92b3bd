import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { Config } from "../../app/config/schema.js";
import { listCheckpoints, pipelineStatus } from "../../app/ledger-state.js";
import { groupFailures, listFailures } from "../../app/query/failures.js";
import { listFindings } from "../../app/query/findings.js";
import { listIncidents } from "../../app/query/incidents.js";
import { listNotices } from "../../app/query/notices.js";
import { getOverview } from "../../app/query/overview.js";
import { getAction, listSessionSteps } from "../../app/query/session-steps.js";
import { getSession, listSessions } from "../../app/query/sessions.js";
import { groupSteps, listSteps } from "../../app/query/steps.js";
import { stepDetail } from "../../app/step/detail.js";
import { loadTrust } from "../../app/trust.js";
import type { Database } from "../../ledger/database.js";
import { holderAnswer } from "../../model/answers/access.js";
import { NotFound, QueryTimeout } from "../../model/answers/errors.js";
import { checkpointsAnswer, checkpointsQuery } from "../../model/answers/evidence.js";
import * as failures from "../../model/answers/failures.js";
import { findingsPage, findingsQuery } from "../../model/answers/findings.js";
import { noticesPage, noticesQuery } from "../../model/answers/notices.js";
import { overview, overviewQuery } from "../../model/answers/overview.js";
import { sessionDetail, sessionQuery, sessionsPage, sessionsQuery } from "../../model/answers/sessions.js";
import { statusAnswer } from "../../model/answers/status.js";
import { stepDetailAnswer, stepQuery } from "../../model/answers/step-detail.js";
import * as steps from "../../model/answers/steps.js";
import { UserError } from "../../model/errors.js";
import type { Log } from "../../model/log.js";
import { Refusal } from "../../sources/http/refusal.js";
import { addEvidenceRoutes } from "./evidence-routes.js";
import { Reads } from "./reads.js";
import { addGet, noSuch } from "./route.js";

export interface ApiOptions {
  config: Config;
  /** On a server, a pool of the API's own. */
  database: Database;
  log: Log;
}

const nothing = z.object({});

export function addApiRoutes(server: FastifyInstance, { config, database, log }: ApiOptions): void {
  const reads = new Reads(database, config.http, log);

  function query<Input extends z.ZodObject, Answer>(
    name: string,
    summary: string,
    input: Input,
    answer: z.ZodType<Answer>,
    ask: (database: Database, input: z.output<Input>) => Promise<NoInfer<Answer>>,
  ): void {
    addGet(server, { path: `/v1/${name}`, summary, right: "read", input, answer }, (given, reply) =>
      reads.run("query", reply, (database) => ask(database, given).catch(explain)),
    );
  }

  query("overview", "A period's totals and series", overviewQuery, overview, getOverview);
  query("sessions", "Search sessions", sessionsQuery, sessionsPage, listSessions);
  query("session", "One session, with its findings and relatives", sessionQuery, sessionDetail, getSession);
  query("session/steps", "One session's steps", steps.sessionStepsQuery, steps.sessionStepsPage, listSessionSteps);
  query("action", "A call, with its approvals and results", steps.actionQuery, steps.action, getAction);
  query("steps", "Search steps", steps.stepsQuery, steps.stepsPage, listSteps);
  query("steps/groups", "Count steps in groups", steps.stepGroupsQuery, steps.stepGroupsPage, groupSteps);
  query("failures", "Search decision failures", failures.failuresQuery, failures.failuresPage, listFailures);
  query(
    "failures/groups",
    "Count failures in groups",
    failures.failureGroupsQuery,
    failures.failureGroupsPage,
    groupFailures,
  );
  query(
    "incidents",
    "Windows of failures, and what ran in each",
    failures.incidentsQuery,
    failures.incidentsPage,
    listIncidents,
  );
  query("findings", "Search findings", findingsQuery, findingsPage, listFindings);
  query("notices", "acs-trail's own alarms, and who read content", noticesQuery, noticesPage, listNotices);
  query(
    "step",
    "One step's verdict, failures and provenance lineage",
    stepQuery,
    stepDetailAnswer,
    async (database, ids) => (await database.snapshot((sql) => stepDetail(sql, ids))) ?? noSuch("step"),
  );
  query("status", "Totals, the newest checkpoint and each sink's lag", nothing, statusAnswer, (database) =>
    database.snapshot(pipelineStatus),
  );
  query("checkpoints", "Signed checkpoints", checkpointsQuery, checkpointsAnswer, async (database, input) => {
    // Keys that cannot be read are the anchoring's to report, and not a fault of the request.
    const trust = await loadTrust(config.data_dir).catch(() => undefined);
    return database.snapshot((sql) => listCheckpoints(sql, input, trust));
  });
  addGet(
    server,
    { path: "/v1/whoami", summary: "The token's name and rights", right: "any", input: nothing, answer: holderAnswer },
    async (_, reply) => reply.request.holder,
  );
  addEvidenceRoutes(server, reads, config);
}

function explain(error: unknown): never {
  if (!(error instanceof UserError)) throw error;
  throw new Refusal(error instanceof NotFound ? 404 : error instanceof QueryTimeout ? 504 : 400, error.message);
}
