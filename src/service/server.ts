import { createServer, maxHeaderSize } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import {
  type FastifyError,
  type FastifyInstance,
  type FastifyReply,
  type FastifyServerFactoryHandler,
  fastify,
} from "fastify";
import { readSmallFile } from "../app/keys/read-small-file.js";
import { TokenChecker } from "../app/tokens.js";
import { pause } from "../app/waking.js";
import type { TokenStore } from "../ledger/tokens.js";
import { reasonOf, UserError } from "../model/errors.js";
import type { Intake } from "../model/intake.js";
import { Receiver } from "../sources/http/receiver.js";
import type { HttpSettings } from "../sources/http/settings.js";
import { allWith, guardRoutes } from "./access.js";
import { useSchemas } from "./api/openapi.js";
import { type ApiOptions, addApiRoutes } from "./api/routes.js";
import { addConsoleRoutes, withoutBase } from "./console-routes.js";
import { addHealthRoutes } from "./health.js";
import { addIntakeRoutes } from "./intake-routes.js";
import type { Metrics } from "./metrics/index.js";
import { refuse } from "./refusals.js";

const USUAL_PORT = 8780;
const CLOSE_WITHIN_MS = 5000;
const MAX_CONNECTIONS = 4096;
const HEADERS_WITHIN_MS = 10_000;
/** Longer than load balancers keep a connection, so that they are the ones to close it. */
const KEEP_ALIVE_MS = 75_000;
const MAX_PEM_BYTES = 1024 * 1024;
const NO_ROUTE = "There is no such address, or it takes another method. /v1/openapi.json lists the routes.";
const LOOPBACK = /^(127\.|::1$)/;

const SAFETY_HEADERS = {
  "cache-control": "no-store",
  "content-security-policy": [
    "default-src 'none'",
    ...["script-src", "style-src", "img-src", "connect-src", "base-uri"].map((kind) => `${kind} 'self'`),
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join("; "),
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

export interface ServerOptions extends ApiOptions {
  tokens: Pick<TokenStore, "live">;
  /** Absent on the embedded store. */
  intake?: Intake;
  metrics: Pick<Metrics, "contentType" | "scrape">;
  isReady(): Promise<unknown>;
}

/** With no routes yet. Whatever is added to it is guarded. */
export async function createGuardedServer({ config, tokens, log }: ServerOptions): Promise<FastifyInstance> {
  const { http, public_url: publicUrl } = config;
  const onError = (error: FastifyError, _request: unknown, reply: FastifyReply) => {
    reply.headers(SAFETY_HEADERS).send({ error: refuse(error, reply, log) });
  };
  const server = fastify({
    serverFactory: await listenerFactory(http),
    // An id is refused for its length by its schema, which says why.
    routerOptions: { maxParamLength: maxHeaderSize },
    frameworkErrors: onError,
    rewriteUrl: ({ url = "/" }) => withoutBase(url, publicUrl),
  });
  server.server.maxConnections = MAX_CONNECTIONS;
  server.setErrorHandler(onError);
  // Fastify's own answer repeats the address, which may hold a token.
  server.setNotFoundHandler((_request, reply) => reply.code(404).send({ error: NO_ROUTE }));
  server.addHook("onRequest", async (_request, reply) => void reply.headers(SAFETY_HEADERS));
  // A connection that is busy when the server closes would otherwise stay open until it times out.
  server.addHook("onSend", (_request, reply, _payload, done) => {
    if (!server.server.listening) reply.header("connection", "close");
    done();
  });
  guardRoutes(server, new TokenChecker(tokens), http.tls.client_ca_file !== undefined);
  return server;
}

export async function addRoutes(server: FastifyInstance, options: ServerOptions): Promise<void> {
  const { config, intake, metrics, isReady, log } = options;
  const receiver = intake && new Receiver(intake, config.http);
  await useSchemas(server, config.public_url);
  await server.register(allWith({ right: "open" }, (routes) => addHealthRoutes(routes, isReady)));
  await server.register(allWith({ right: "open" }, (routes) => addConsoleRoutes(routes, config.public_url)));
  await server.register(allWith({ right: "ingest" }, (routes) => addIntakeRoutes(routes, receiver, log)));
  addApiRoutes(server, options);
  server.get("/metrics", { config: { right: "read", duringOutage: true } }, async (_, reply) =>
    reply.type(metrics.contentType).send(await metrics.scrape()),
  );
}

export interface Listening {
  url: string;
  /** Waits a little for the requests under way. */
  close(): Promise<void>;
}

export async function startServer(options: ServerOptions): Promise<Listening> {
  const { host, port, http } = options.config;
  const server = await createGuardedServer(options);
  await addRoutes(server, options);
  await server
    .listen({ host, port: port ?? USUAL_PORT })
    // Several workers can share a machine, so only a port that was asked for has to be free.
    .catch((error) => (port === undefined ? server.listen({ host, port: 0 }) : Promise.reject(error)))
    .catch((error) => {
      throw new UserError(`Cannot listen on ${host}:${port ?? USUAL_PORT}: ${reasonOf(error)}.`);
    });
  const bound = server.server.address() as AddressInfo;
  if (port === undefined && bound.port !== USUAL_PORT) {
    options.log.warn(`Port ${USUAL_PORT} is taken, so this listens on ${bound.port}. Give --port to choose one.`);
  }
  const secure = http.tls.cert_file !== undefined;
  if (!secure && !LOOPBACK.test(bound.address)) {
    options.log.warn("Tokens and records pass this port unencrypted. Set http.tls, or put a proxy with TLS in front.");
  }
  return {
    url: `${secure ? "https" : "http"}://${host.includes(":") ? `[${host}]` : host}:${bound.port}`,
    // A slow sender must not keep what is stored from being anchored. It has had no answer, so it sends again.
    async close() {
      const done = new AbortController();
      await Promise.race([server.close(), pause(CLOSE_WITHIN_MS, done.signal)]);
      done.abort();
      server.server.closeAllConnections();
    },
  };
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
