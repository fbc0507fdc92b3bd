// Checks a checkpoint's countersignature with OpenSSL, from the documented format alone. Needs Node 24.
import { createPublicKey, hash, verify } from "node:crypto";
import { json } from "node:stream/consumers";

const KEY_TYPE = Buffer.concat([Buffer.of(0xff), Buffer.from("acs-trail/ml-dsa-65/v1")]);
// SubjectPublicKeyInfo for id-ml-dsa-65 (2.16.840.1.101.3.4.3.18), up to the 1,952 bytes of the key.
const SPKI_HEADER = Buffer.from("308207b2300b0609608648016503040312038207a100", "hex");

function problemWith({ note, verifierKey }) {
  const [, name, id, encoded] = /^([^+]+)\+([\da-f]{8})\+(.+)$/.exec(verifierKey);
  const typedKey = Buffer.from(encoded, "base64");
  if (!typedKey.subarray(0, KEY_TYPE.length).equals(KEY_TYPE)) return "wrong key type";
  if (!hash("sha256", Buffer.concat([Buffer.from(`${name}\n`), typedKey])).startsWith(id)) return "wrong key id";
  const spki = Buffer.concat([SPKI_HEADER, typedKey.subarray(KEY_TYPE.length)]);
  const key = createPublicKey({ key: spki, format: "der", type: "spki" });

  const textEnd = note.lastIndexOf("\n\n") + 1;
  const signature = note
    .slice(textEnd)
    .split("\n")
    .filter((line) => line.startsWith(`— ${name} `))
    .map((line) => Buffer.from(line.split(" ")[2], "base64"))
    .find((value) => value.toString("hex", 0, 4) === id);
  if (!signature) return "no countersignature";
  return verify(null, Buffer.from(note.slice(0, textEnd)), key, signature.subarray(4)) ? undefined : "wrong signature";
}

const reason = problemWith(await json(process.stdin));
console.log(JSON.stringify({ accepted: reason === undefined, reason }));
