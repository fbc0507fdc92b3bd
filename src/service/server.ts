import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import {
  type FastifyError,
  type FastifyInstance,
  type FastifyReply,
  type FastifyServerFactoryHandler,
  fastify,
} from "fastify";
import type { Config } from "../app/config/schema.js";
import { readSmallFile } from "../app/keys/read-small-file.js";
import { TokenChecker } from "../app/tokens.js";
import type { Database } from "../ledger/database.js";
import { reasonOf, UserError } from "../model/errors.js";
import type { Intake } from "../model/intake.js";
import type { Log } from "../model/log.js";
import { Receiver } from "../sources/http/receiver.js";
import { NEEDS_SERVER } from "../sources/http/refusal.js";
import type { HttpSettings } from "../sources/http/settings.js";
import { accessBy } from "./access.js";
import { addHealthRoutes } from "./health.js";
import { intakeRoutes } from "./intake-routes.js";
import { refuse } from "./refusals.js";

const MAX_CONNECTIONS = 4096;
const HEADERS_WITHIN_MS = 10_000;
/** Longer than load balancers keep a connection, so that they are the ones to close it. */
const KEEP_ALIVE_MS = 75_000;
const MAX_PEM_BYTES = 1024 * 1024;
const LOOPBACK = /^(127\.|::1$)/;

export interface ServerOptions {
  config: Config;
  database: Database;
  intake: Intake;
  isReady(): Promise<unknown>;
  log: Log;
}

/** `close()` on the result waits for the requests under way. */
export async function startServer({ config, database, intake, isReady, log }: ServerOptions): Promise<FastifyInstance> {
  const { host, port, http } = config;
  const onError = (error: FastifyError, _request: unknown, reply: FastifyReply) => {
    reply.send({ error: refuse(error, reply, log) });
  };
  const server = fastify({ serverFactory: await listenerFactory(http), frameworkErrors: onError });
  server.server.maxConnections = MAX_CONNECTIONS;
  server.setErrorHandler(onError);
  // Fastify's own answer repeats the address, which may hold a token.
  server.setNotFoundHandler((_request, reply) => reply.code(404).send());
  server.decorateRequest("holder");
  // A connection that is busy when the server closes would otherwise stay open until it times out.
  server.addHook("onSend", (_request, reply, _payload, done) => {
    if (!server.server.listening) reply.header("connection", "close");
    done();
  });

  addHealthRoutes(server, isReady);
  const access = accessBy(new TokenChecker(database), http.tls.client_ca_file !== undefined);
  await server.register(intakeRoutes(database.embedded ? undefined : new Receiver(intake, http), access, log));

  await server.listen({ host, port }).catch((error) => {
    throw new UserError(`Cannot listen on ${host}:${port}: ${reasonOf(error)}.`);
  });
  const bound = server.server.address() as AddressInfo;
  const secure = http.tls.cert_file !== undefined;
  const url = `${secure ? "https" : "http"}://${host.includes(":") ? `[${host}]` : host}:${bound.port}`;
  log.info(`Health probes are at ${url}/healthz and /readyz.`);
  log.info(database.embedded ? NEEDS_SERVER : `Intake is at ${url}/v1/records and /v1/traces.`);
  if (!database.embedded && !secure && !LOOPBACK.test(bound.address)) {
    log.warn("Tokens and records reach this port unencrypted. Set http.tls, or put a proxy with TLS in front.");
  }
  return server;
}

async function listenerFactory({ tls, receive_timeout_seconds }: HttpSettings) {
  const requestTimeout = receive_timeout_seconds * 1000;
  const limits = {
    requestTimeout,
    headersTimeout: Math.min(HEADERS_WITHIN_MS, requestTimeout),
    keepAliveTimeout: KEEP_ALIVE_MS,
    connectionsCheckingInterval: 1000,
  };
  const read = (file: string | undefined, what: string) => file && readSmallFile(file, what, MAX_PEM_BYTES);
  const cert = await read(tls.cert_file, "the TLS certificate");
  const key = await read(tls.key_file, "the TLS key");
  const ca = await read(tls.client_ca_file, "the clients' CA");
  return (handler: FastifyServerFactoryHandler) => {
    if (cert === undefined) return createServer(limits, handler);
    const clients = { ca, requestCert: ca !== undefined, rejectUnauthorized: false };
    try {
      return createTlsServer({ ...limits, ...clients, cert, key, handshakeTimeout: HEADERS_WITHIN_MS }, handler);
    } catch (error) {
      throw new UserError(`Cannot use the files of http.tls: ${reasonOf(error)}.`);
    }
  };
}
