import type { FastifyInstance } from "fastify";
import { pause } from "../app/waking.js";

const READY_WITHIN_MS = 3000;

/** `/healthz` answers while the process lives, and `/readyz` while `isReady` resolves. Neither reveals anything. */
export function addHealthRoutes(server: FastifyInstance, isReady: () => Promise<unknown>): void {
  // However many ask at once, the services behind get one question.
  let probe: Promise<number> | undefined;
  const readiness = () => {
    probe ??= isReady()
      .then(
        () => 200,
        () => 503,
      )
      .finally(() => {
        probe = undefined;
      });
    return Promise.race([probe, pause(READY_WITHIN_MS).then(() => 503)]);
  };
  server.get("/healthz", (_, reply) => reply.send());
  server.get("/readyz", async (_, reply) => reply.code(await readiness()).send());
}
