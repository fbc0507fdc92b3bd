import { randomUUID } from "node:crypto";
import { type FileHandle, open, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { FastifyInstance, FastifyReply } from "fastify";
import { outsideCheckpoints } from "../../app/checkpoint-file.js";
import type { Config } from "../../app/config/schema.js";
import { anchorSettings } from "../../app/open.js";
import { stepContent } from "../../app/step/detail.js";
import { loadTrust } from "../../app/trust.js";
import { readCustody } from "../../ledger/custody.js";
import type { Database } from "../../ledger/database.js";
import { findSession } from "../../ledger/lookups.js";
import { type Notice, recordNotice } from "../../ledger/notices.js";
import { CAVEATS_HEADER } from "../../model/answers/caveats.js";
import { bundleQuery, verificationAnswer } from "../../model/answers/evidence.js";
import { sessionQuery } from "../../model/answers/sessions.js";
import { stepContentAnswer, stepQuery } from "../../model/answers/step-detail.js";
import { quoted } from "../../model/text.js";
import { Refusal } from "../../sources/http/refusal.js";
import { EvidenceThreads } from "./evidence-threads.js";
import { Lane } from "./lane.js";
import { bytesAs } from "./openapi.js";
import { type Reads, whenClosed } from "./reads.js";
import { addGet, noSuch } from "./route.js";

const DOWNLOADS_AT_ONCE = 8;
const STALLED_DOWNLOAD_MS = 60_000;
const BUNDLE_TYPE = "application/x-ndjson";

export function addEvidenceRoutes(server: FastifyInstance, reads: Reads, config: Config): void {
  const threads = new EvidenceThreads();
  const downloads = new Lane(DOWNLOADS_AT_ONCE, 0);

  addGet(
    server,
    {
      path: "/v1/verification",
      summary: "Verify one session from its stored bytes, as `verify --session` does",
      right: "read",
      input: sessionQuery,
      answer: verificationAnswer,
    },
    ({ session: sessionId }, reply) =>
      reads.run("evidence", reply, async (database, signal) => {
        // Read before the snapshot is taken, so that the worker cannot make it newer than that.
        const kept = await outsideCheckpoints([], anchorSettings(config).file, await loadTrust(config.data_dir));
        const outside = kept.map((checkpoint) => ({ ...checkpoint, source: "the worker's checkpoint file" }));
        return database.snapshot((sql) => threads.run("verify", { config, sessionId, outside }, sql, signal));
      }),
  );

  addGet(
    server,
    {
      path: "/v1/content",
      summary: "One step's prompts, arguments and outputs. The read is recorded",
      right: "content",
      input: stepQuery,
      answer: stepContentAnswer,
    },
    (ids, reply) =>
      reads.run("query", reply, async (database) => {
        if ((await readCustody(database)).erasureOf(ids.session)) throw new Refusal(410, "The session was erased.");
        const content = (await database.snapshot((sql) => stepContent(sql, ids))) ?? noSuch("step");
        await recordRead(database, reply, ids.session, { what: "step", request_id: ids.request });
        return content;
      }),
  );

  // Written out before it is sent, so that a slow client holds no connection to the ledger, and so that damage
  // found half way is a refusal and not a file that is cut short.
  addGet(
    server,
    {
      path: "/v1/bundle",
      summary: "A session's records and proofs, which verify offline. The read is recorded",
      right: "content",
      input: bundleQuery,
      answer: bytesAs([BUNDLE_TYPE], `A bundle. The header ${CAVEATS_HEADER} names what it lacks`),
    },
    async ({ session: sessionId, ...choices }, reply) => {
      const closed = whenClosed(reply);
      closed.addEventListener("abort", await downloads.enter(closed));
      const { file, bytes, caveats } = await reads.run("evidence", reply, async (database, signal) => {
        if (!(await findSession(database, sessionId))) noSuch("session");
        const file = await namelessFile();
        try {
          const { sessionIds, bytes, sha256, caveats } = await database.snapshot((sql) =>
            threads.run("bundle", { config, sessionId, ...choices, fd: file.fd }, sql, signal),
          );
          for (const id of sessionIds) await recordRead(database, reply, id, { what: "bundle", bytes, sha256 });
          signal.throwIfAborted();
          closed.addEventListener("abort", () => file.close().catch(() => {}));
          return { file, bytes, caveats };
        } catch (error) {
          await file.close();
          throw error;
        }
      });
      reply.raw.setTimeout(STALLED_DOWNLOAD_MS, () => reply.raw.destroy());
      if (caveats.length > 0) reply.header(CAVEATS_HEADER, caveats.join(","));
      const name = `session-${sessionId.replace(/[^\w-]+/g, "_").slice(0, 80)}.bundle`;
      return reply
        .type(BUNDLE_TYPE)
        .headers({ "content-length": bytes, "content-disposition": `attachment; filename="${name}"` })
        .send(file.createReadStream({ start: 0 }));
    },
  );
}

/** If this fails, so does the request, and nothing has been sent. */
function recordRead(
  database: Database,
  { request }: FastifyReply,
  sessionId: string,
  details: Notice["details"] & { what: "step" | "bundle" },
): Promise<unknown> {
  const who = request.holder.name;
  const what = details.what === "step" ? "the content of a step" : "a bundle";
  return recordNotice(database, {
    id: `content_read:${randomUUID()}`,
    name: "content_read",
    severity: "informational",
    sessionId,
    message: `The token ${who} read ${what} of the session ${quoted(sessionId)}.`,
    details: { who, ...details, address: request.ip ?? "" },
  });
}

/** It leaves nothing behind, however the process ends. */
async function namelessFile(): Promise<FileHandle> {
  const path = join(tmpdir(), `acs-trail-${randomUUID()}`);
  const file = await open(path, "wx+", 0o600);
  await rm(path);
  return file;
}
