import { z } from "zod";
import { reasonOf, UserError } from "../../model/errors.js";
import { readSecret } from "./secrets.js";
import type { KafkaSettings } from "./settings.js";

type Sasl = KafkaSettings["sasl"];

/** Called at every authentication, so that an expiring token is replaced. */
export type TokenSource = () => Promise<string>;

const TOKEN_TIMEOUT_MS = 5000;
const tokenAnswer = z.object({ access_token: z.string().min(1) });

export function oauthTokens(sasl: Sasl): TokenSource {
  const storedToken = () => readSecret("sasl.token", sasl.token, sasl.token_file);
  if ((storedToken() === undefined) === (sasl.token_endpoint === undefined)) {
    throw new UserError("SASL oauthbearer needs exactly one of kafka.sasl.token, token_file and token_endpoint.");
  }
  return sasl.token_endpoint ? clientCredentialTokens(sasl.token_endpoint, sasl) : async () => storedToken() ?? "";
}

/** The client credentials grant of RFC 6749. */
function clientCredentialTokens(endpoint: string, sasl: Sasl): TokenSource {
  const secret = readSecret("sasl.client_secret", sasl.client_secret, sasl.client_secret_file);
  if (!sasl.client_id || !secret) {
    throw new UserError(
      "kafka.sasl.token_endpoint needs kafka.sasl.client_id and client_secret or client_secret_file.",
    );
  }
  const url = new URL(endpoint);
  if (url.username || url.password) throw new UserError("kafka.sasl.token_endpoint must not hold credentials.");
  const credentials = btoa(`${encodeURIComponent(sasl.client_id)}:${encodeURIComponent(secret)}`);
  const failure = (what: string) => new UserError(`the token endpoint ${url.origin}${url.pathname} ${what}`);

  return async () => {
    const response = await fetch(url, {
      method: "POST",
      headers: { authorization: `Basic ${credentials}`, accept: "application/json" },
      body: new URLSearchParams({ grant_type: "client_credentials", ...(sasl.scope && { scope: sasl.scope }) }),
      signal: AbortSignal.timeout(TOKEN_TIMEOUT_MS),
    }).catch((error: Error) => {
      throw failure(`cannot be reached (${reasonOf(error.cause ?? error)})`);
    });
    // The body stays out of messages: it can hold a token, or echo the secret.
    const answer = tokenAnswer.safeParse(await response.json().catch(() => undefined));
    if (!response.ok) throw failure(`answered HTTP ${response.status}`);
    if (!answer.success) throw failure("answered without an access_token");
    return answer.data.access_token;
  };
}

/** Tokens signed with the credentials that the AWS SDK finds. */
export function mskIamTokens({ aws_region: region }: Sasl): TokenSource {
  if (!region) throw new UserError("SASL aws-msk-iam needs kafka.sasl.aws_region.");
  return async () => {
    // The AWS SDK is large, and few need it.
    const { generateAuthToken } = await import("aws-msk-iam-sasl-signer-js");
    const { token } = await generateAuthToken({ region }).catch((error: unknown) => {
      throw new UserError(`no MSK IAM token could be signed (${reasonOf(error)})`);
    });
    return token;
  };
}
