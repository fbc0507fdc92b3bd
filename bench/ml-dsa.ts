// Traffic whose Guardian signs its answers with ML-DSA-65. Requests keep their HMAC.
import { hash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { cached } from "../scripts/services/cache.js";
import { canonical } from "../src/acs/canonical.js";
import { mlDsa65FromSeed } from "../src/acs/post-quantum.js";
import { PING } from "../src/acs/protocol.js";
import { GUARDIAN_KEYS_FORMAT } from "../src/evidence/trust.js";
import { scratch } from "../test/support/cli.js";
import { keyOption } from "../test/support/pipeline.js";
import { runFloor } from "./baselines.js";
import { verifyFile } from "./files.js";
import { JOB_COLUMNS, runJob } from "./job.js";
import { compare, inTurns, STEPS } from "./measure.js";
import { linesOf } from "./tail.js";
import { described, SESSIONS, saveWorkload, traffic } from "./workload.js";

const SHARE = 0.2;
const KEY = { algorithm: "ML-DSA-65", key_id: "guardian" };

export async function mldsa() {
  const guardian = mlDsa65FromSeed(hash("sha256", "bench", "buffer"));
  const publicKey = guardian.publicKey.toString("base64");
  const fingerprint = `sha256:${hash("sha256", guardian.publicKey)}`;
  const life = { not_before: "2020-01-01T00:00:00Z", not_after: "2100-01-01T00:00:00Z" };
  const keysFile = join(scratch(), "guardian-keys.json");
  const keys = [{ ...KEY, public_key: publicKey, fingerprint, ...life }];
  writeFileSync(keysFile, JSON.stringify({ format: GUARDIAN_KEYS_FORMAT, keys }));

  // Signing is slow, so it is done once for each content of the traffic.
  const { file } = saveWorkload(traffic(Math.ceil(SHARE * STEPS), Math.ceil(SHARE * SESSIONS), "ml-dsa"));
  const folder = await cached("ml-dsa-traffic", file, async (into) => {
    const lines = Array.from(linesOf(file), (line) => `${signedAgain(line, guardian.sign)}\n`);
    writeFileSync(join(into, "signed.jsonl"), lines.join(""));
  });
  const signed = saveWorkload(linesOf(join(folder, "signed.jsonl")), [...keyOption(), "--guardian-keys", keysFile]);
  const load = described("The workload with ML-DSA-65 answers", signed);

  const runs = await inTurns<string, object>({
    "The whole job from Kafka": () => runJob(load),
    "`verify FILE`": () => verifyFile(load),
    Floor: () => runFloor(load, publicKey),
  });
  compare("Answers signed with ML-DSA-65; start-up included, but for the floor", runs, JOB_COLUMNS);
}

const signedText = (envelope, holder: string) =>
  canonical({ ...envelope, [holder]: { ...envelope[holder], signature: undefined } });

function signedAgain(line: string, sign: (message: Uint8Array) => Buffer): string {
  const record = JSON.parse(line);
  const { request, response } = record;
  if (!response || request.method === PING) return line;
  response.result.x_acs_lab_request_sha256 = hash("sha256", signedText(request, "params"));
  response.result.signature = { ...KEY, value: sign(Buffer.from(signedText(response, "result"))).toString("base64") };
  return JSON.stringify(record);
}
