import type { FastifyInstance } from "fastify";
import { z } from "zod";
import type { Config } from "../../app/config/schema.js";
import { listCheckpoints, pipelineStatus } from "../../app/ledger-state.js";
import { stepDetail } from "../../app/step/detail.js";
import { loadTrust } from "../../app/trust.js";
import type { Database } from "../../ledger/database.js";
import { holderAnswer } from "../../model/answers/access.js";
import { checkpointsAnswer, checkpointsQuery } from "../../model/answers/evidence.js";
import { statusAnswer } from "../../model/answers/status.js";
import { stepDetailAnswer, stepQuery } from "../../model/answers/step-detail.js";
import type { Log } from "../../model/log.js";
import { addEvidenceRoutes } from "./evidence-routes.js";
import { Reads } from "./reads.js";
import { addGet, noSuch } from "./route.js";

export interface ApiOptions {
  config: Config;
  /** On a server, a pool of the API's own. */
  database: Database;
  log: Log;
}

export function addApiRoutes(server: FastifyInstance, { config, database, log }: ApiOptions): void {
  const reads = new Reads(database, config.http, log);
  const nothing = z.object({});

  function query<Input extends z.ZodObject, Answer>(
    path: string,
    summary: string,
    [input, answer]: [Input, z.ZodType<Answer>],
    ask: (database: Database, input: z.output<Input>) => Promise<NoInfer<Answer>>,
  ): void {
    addGet(server, { path, summary, right: "read", input, answer }, (given, reply) =>
      reads.run("query", reply, (database) => ask(database, given)),
    );
  }

  addGet(
    server,
    { path: "/v1/whoami", summary: "The token's name and rights", right: "any", input: nothing, answer: holderAnswer },
    async (_, reply) => reply.request.holder,
  );
  query(
    "/v1/step",
    "One step's verdict, failures and provenance lineage",
    [stepQuery, stepDetailAnswer],
    async (database, ids) => (await database.snapshot((sql) => stepDetail(sql, ids))) ?? noSuch("step"),
  );
  query("/v1/status", "Totals, the newest checkpoint and each sink's lag", [nothing, statusAnswer], (database) =>
    database.snapshot(pipelineStatus),
  );
  query("/v1/checkpoints", "Signed checkpoints", [checkpointsQuery, checkpointsAnswer], async (database, input) => {
    const trust = await loadTrust(config.data_dir);
    return database.snapshot((sql) => listCheckpoints(sql, input, trust));
  });
  addEvidenceRoutes(server, reads, config);
}
