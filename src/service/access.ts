import type { TLSSocket } from "node:tls";
import type { FastifyRequest } from "fastify";
import type { Holder, Right, TokenChecker } from "../app/tokens.js";
import { Refusal, unavailable } from "../sources/http/refusal.js";

declare module "fastify" {
  interface FastifyRequest {
    /** Set on routes that `Access` guards. */
    holder: Holder;
  }
}

/** Makes an `onRequest` hook, which runs before any of the body is read. */
export type Access = (right: Right) => (request: FastifyRequest) => Promise<void>;

export const accessBy =
  (tokens: TokenChecker, needsCertificate: boolean): Access =>
  (right) =>
  async (request) => {
    // Checked here and not in the handshake, so that health probes need no certificate.
    if (needsCertificate && !(request.raw.socket as TLSSocket).authorized) {
      throw new Refusal(403, "A trusted client certificate is required.");
    }
    const token = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? "")?.[1];
    if (token === undefined) throw new Refusal(401, 'A token is required, as "Authorization: Bearer TOKEN".');
    const holder = await tokens.holderOf(token).catch(() => Promise.reject(unavailable()));
    if (holder === undefined) throw new Refusal(401, "The token is unknown or revoked.");
    if (!holder.rights.includes(right)) throw new Refusal(403, `The token lacks the right "${right}".`);
    request.holder = holder;
  };
