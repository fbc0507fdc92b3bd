import type { TLSSocket } from "node:tls";
import type { FastifyContextConfig, FastifyInstance, FastifyRequest } from "fastify";
import type { TokenChecker } from "../app/tokens.js";
import type { Holder, Right } from "../model/answers/access.js";
import { Refusal, unavailable } from "../sources/http/refusal.js";

declare module "fastify" {
  interface FastifyRequest {
    /** Set on every route that is not open. */
    holder: Holder;
  }
  interface FastifyContextConfig {
    /** `any` admits every live token, and `open` needs none. A route that names no right admits nobody. */
    right?: Right | "any" | "open";
    /** While the tokens cannot be read, go by those that were read last. */
    duringOutage?: boolean;
  }
}

/**
 * Guards every route, before any of the body is read. Only the Authorization header counts. A browser never adds that
 * by itself, so another site gains nothing by sending requests here, even under a name that it has pointed at us.
 */
export function guardRoutes(server: FastifyInstance, tokens: TokenChecker, needsCertificate: boolean): void {
  server.decorateRequest("holder");
  server.addHook("onRequest", async (request) => {
    const { right, duringOutage } = request.routeOptions.config;
    if (request.is404 || right === "open") return;
    // Checked here and not in the handshake, so that health probes need no certificate.
    if (needsCertificate && !(request.raw.socket as TLSSocket).authorized) {
      throw new Refusal(403, "A trusted client certificate is required.");
    }
    const token = bearerOf(request);
    const holder = await tokens
      .holderOf(token)
      .catch(() => (duringOutage && tokens.lastHolderOf(token)) || Promise.reject(unavailable()));
    if (holder === undefined) throw new Refusal(401, "The token is unknown or revoked.");
    if (right !== "any" && !holder.rights.some((held) => held === right)) {
      throw new Refusal(403, `The token lacks the right "${right}".`);
    }
    request.holder = holder;
  });
}

function bearerOf({ headers }: FastifyRequest): string {
  const token = /^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1];
  if (token === undefined) throw new Refusal(401, 'A token is required, as "Authorization: Bearer TOKEN".');
  return token;
}

/** A plugin whose routes all have the same access. */
export const allWith =
  (access: FastifyContextConfig, addRoutes: (routes: FastifyInstance) => unknown) =>
  async (routes: FastifyInstance) => {
    routes.addHook("onRoute", (route) => {
      route.config = { ...route.config, ...access };
    });
    await addRoutes(routes);
  };
