import { createHmac, hkdfSync } from "node:crypto";

export const HMAC_ALGORITHM = "HMAC-SHA256";

/** §10: the key derives from the session id exactly as it was sent; another spelling is another key. */
export const deriveSessionKey = (secret: Uint8Array, sessionId: string): Buffer =>
  Buffer.from(hkdfSync("sha256", secret, "", sessionId, 32));

/** The signature value in its one accepted spelling: standard, padded base64. */
export const hmacValue = (sessionKey: Uint8Array, signedText: string): string =>
  createHmac("sha256", sessionKey).update(signedText).digest("base64");
