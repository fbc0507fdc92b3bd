import type { KafkaConfig, Mechanism, SASLOptions } from "kafkajs";
import { UserError } from "../../model/errors.js";
import { readSecret } from "./secrets.js";
import type { KafkaSettings } from "./settings.js";
import { mskIamTokens, oauthTokens, type TokenSource } from "./tokens.js";

const LENGTH_BYTES = 4;

export function saslOptions({ sasl }: KafkaSettings): KafkaConfig["sasl"] {
  const { mechanism, username } = sasl;
  if (mechanism === undefined) {
    const stray = Object.entries(sasl).find(([, value]) => value !== undefined);
    if (stray) throw new UserError(`kafka.sasl.${stray[0]} is set, but kafka.sasl.mechanism is not.`);
    return undefined;
  }
  if (mechanism === "oauthbearer") return bearer(oauthTokens(sasl), sasl.extensions);
  if (mechanism === "aws-msk-iam") return bearer(mskIamTokens(sasl));
  const password = readSecret("sasl.password", sasl.password, sasl.password_file);
  if (!username || !password) {
    throw new UserError(`SASL ${mechanism} needs kafka.sasl.username and password or password_file.`);
  }
  return { mechanism, username, password } as SASLOptions;
}

/** OAUTHBEARER (RFC 7628). kafkajs's own does not read the broker's answer, and takes a refusal for success. */
function bearer(nextToken: TokenSource, extensions: Record<string, string> = {}): Mechanism {
  return {
    mechanism: "oauthbearer",
    authenticationProvider: ({ saslAuthenticate }) => ({
      async authenticate() {
        const pairs = Object.entries({ auth: `Bearer ${await nextToken()}`, ...extensions });
        const message = Buffer.from(`n,,\x01${pairs.map(([key, value]) => `${key}=${value}\x01`).join("")}\x01`);
        const length = Buffer.alloc(LENGTH_BYTES);
        length.writeInt32BE(message.length);
        const isRefused = await saslAuthenticate({
          request: { encode: () => Buffer.concat([length, message]) },
          response: { decode: (answer) => answer, parse: (answer) => answer.length > LENGTH_BYTES },
        });
        if (isRefused) throw new UserError("the broker refused the SASL token");
      },
    }),
  };
}
