import { UserError } from "../../model/errors.js";
import type { Config } from "../config/schema.js";
import { readSmallFile } from "../keys/read-small-file.js";
import type { Destination } from "./destination.js";

const MAX_TOKEN_BYTES = 4096;

/** `ship.to` if it is set, and otherwise Kafka. */
export async function openDestination({ ship, kafka }: Config): Promise<Destination> {
  if (ship.to === undefined) {
    if (kafka.brokers.length === 0) throw new UserError("Say where to send the lines: --kafka-brokers, or --to URL.");
    return (await import("./kafka-destination.js")).openKafkaDestination(kafka);
  }
  const { to: url, token_file: tokenFile, ca_file: caFile, cert_file: certFile, key_file: keyFile } = ship;
  const token = tokenFile ? String(await readSmallFile(tokenFile, "the token file", MAX_TOKEN_BYTES)) : ship.token;
  if (token === undefined) throw new UserError("--to needs a token: give --token-file, or set ACS_TRAIL_SHIP_TOKEN.");
  const { openHttpDestination } = await import("./http-destination.js");
  return openHttpDestination({ url, token: token.trim(), caFile, certFile, keyFile });
}
