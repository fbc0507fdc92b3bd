import { credentials, dropToken } from "./token.js";

export class RequestError extends Error {
  constructor(
    message: string,
    /** 0 when nothing answered. */
    readonly status: number,
  ) {
    super(message);
  }
}

/** Resolves only with a successful answer. A token that the server does not know leads back to the sign-in form. */
export async function request(address: string, signal?: AbortSignal): Promise<Response> {
  const { token } = credentials.get();
  const response = await fetch(address, { signal, headers: { authorization: `Bearer ${token}` } }).catch(() => {
    throw new RequestError("Check that acs-trail is still running, and that this address reaches it.", 0);
  });
  if (response.ok) return response;
  if (response.status === 401 && token === credentials.get().token) {
    dropToken("The server does not accept that token. It may have been revoked, or be from an earlier demo.");
  }
  const body: { error?: unknown } | null = await response.json().catch(() => null);
  const message = typeof body?.error === "string" ? body.error : `The server answered ${response.status}.`;
  throw new RequestError(message, response.status);
}
