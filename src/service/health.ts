import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { pause } from "../app/waking.js";
import { reasonOf, UserError } from "../model/errors.js";
import type { Log } from "../model/log.js";

const READY_WITHIN_MS = 3000;

/** `/healthz` answers while the process lives, and `/readyz` while `isReady` resolves. Neither reveals anything. */
export async function serveHealth(
  host: string,
  port: number,
  isReady: () => Promise<unknown>,
  log: Log,
): Promise<Server> {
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
  const server = createServer(async ({ url }, response) => {
    response.writeHead(url === "/healthz" ? 200 : url === "/readyz" ? await readiness() : 404).end();
  });
  await once(server.listen(port, host), "listening").catch((error) => {
    throw new UserError(`Cannot listen on ${host}:${port}: ${reasonOf(error)}.`);
  });
  log.info(`Health probes are at http://${host}:${(server.address() as AddressInfo).port}/healthz and /readyz.`);
  return server;
}
