// The floor: parse each record, make each text that ACS hashes or signs with `canonicalize`, and check it.
// Reading the file and starting up are not timed. It borrows nothing from acs-trail.
import { createHash, createHmac, hash, hkdfSync } from "node:crypto";
import { ml_dsa65 } from "@noble/post-quantum/ml-dsa.js";
import canonicalize from "canonicalize";
import { linesOf } from "./tail.js";

const { file, secret, publicKey = "" } = JSON.parse(process.argv[2]!);
const guardianKey = Buffer.from(publicKey, "base64");
const sessionKeys = new Map<string, Buffer>();

function isSigned(envelope, holder: string, session: string): boolean {
  const { signature, ...unsigned } = envelope[holder];
  const text = canonicalize({ ...envelope, [holder]: unsigned })!;
  if (signature.algorithm === "ML-DSA-65") {
    return ml_dsa65.verify(Buffer.from(signature.value, "base64"), Buffer.from(text), guardianKey);
  }
  if (!sessionKeys.has(session)) sessionKeys.set(session, Buffer.from(hkdfSync("sha256", secret, "", session, 32)));
  return createHmac("sha256", sessionKeys.get(session)!).update(text).digest("base64") === signature.value;
}

const isLinked = ({ entry_hash, previous_hash, ...content }) =>
  createHash("sha256")
    .update(canonicalize(content)!)
    .update(previous_hash ?? "", "hex")
    .digest("hex") === entry_hash;

const records = Array.from(linesOf(file), (line) => Buffer.from(line));
const [started, cpuBefore] = [performance.now(), process.cpuUsage()];
let steps = 0;
for (const bytes of records) {
  const { request, response, entries } = JSON.parse(bytes.toString());
  if (!request) continue;
  const session = request.params.metadata.session_id;
  if (!isSigned(request, "params", session) || !isSigned(response, "result", session) || !entries) continue;
  if (hash("sha256", canonicalize(request.params)!) === entries[0].request_hash && entries.every(isLinked)) steps++;
}
const { user, system } = process.cpuUsage(cpuBefore);
console.log(
  JSON.stringify({ steps, rate: (1000 * steps) / (performance.now() - started), cpu: (user + system) / steps }),
);
