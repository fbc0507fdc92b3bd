// A bundle verifier written from the Formats section of docs/evidence.md. It must import nothing from src.
import assert from "node:assert/strict";
import { createHash, verify } from "node:crypto";
import { ml_dsa65 } from "@noble/post-quantum/ml-dsa.js";
import canonicalize from "canonicalize";

const H = (...parts: (Buffer | string)[]) =>
  parts.reduce((sum, part) => sum.update(part), createHash("sha256")).digest();
const hex = (text: string) => Buffer.from(text, "hex");

/** RFC 9162, section 2.1.3.2. */
function rootFrom(data: string, index: number, size: number, path: string[]): Buffer {
  assert(index < size);
  let [node, last, root] = [index, size - 1, H(Buffer.of(0), data)];
  for (const sibling of path.map(hex)) {
    assert(last > 0);
    if (node % 2 === 1 || node === last) {
      root = H(Buffer.of(1), sibling, root);
      while (node % 2 === 0 && node > 0) [node, last] = [node >> 1, last >> 1];
    } else root = H(Buffer.of(1), root, sibling);
    [node, last] = [node >> 1, last >> 1];
  }
  assert.equal(last, 0);
  return root;
}

const ALGORITHMS = {
  ed25519: {
    type: Buffer.of(1),
    verifies: (key: Buffer, text: Buffer, signature: Buffer) =>
      verify(
        null,
        text,
        { key: { kty: "OKP", crv: "Ed25519", x: key.toString("base64url") }, format: "jwk" },
        signature,
      ),
  },
  ml_dsa_65: {
    type: Buffer.concat([Buffer.of(0xff), Buffer.from("acs-trail/ml-dsa-65/v1")]),
    verifies: (key: Buffer, text: Buffer, signature: Buffer) => ml_dsa65.verify(signature, text, key),
  },
};

function acceptCheckpoint(note: string, keyDocument: string) {
  const [origin, size, root, blank, ...lines] = note.split("\n");
  assert.equal(blank, "");
  const text = Buffer.from(`${origin}\n${size}\n${root}\n`);
  const signatures = lines
    .filter((line) => line.startsWith(`— ${origin} `))
    .map((line) => Buffer.from(line.split(" ")[2]!, "base64"));
  const signed = (entry: any) =>
    Object.entries(ALGORITHMS).every(([name, { type, verifies }]) => {
      if (name === "ml_dsa_65" && !entry[name]) return true;
      const key = Buffer.from(entry[name].split("+").slice(2).join("+"), "base64").subarray(type.length);
      const id = H(`${origin}\n`, type, key).subarray(0, 4);
      const own = signatures.filter((signature) => signature.subarray(0, 4).equals(id));
      for (const signature of own) assert(verifies(key, text, signature.subarray(4)));
      return own.length > 0;
    });
  assert(JSON.parse(keyDocument).keys.some((entry: any) => entry.origin === origin && signed(entry)));
  return { size: Number(size), root: Buffer.from(root!, "base64") };
}

function digestOf(line: any): Buffer {
  if (line.type === "withheld_record") return hex(line.digest);
  const length = Buffer.alloc(4);
  length.writeUInt32BE(Buffer.byteLength(line.header));
  return H(
    hex(line.salt),
    length,
    line.header,
    line.type === "record" ? line.text : Buffer.from(line.base64, "base64"),
  );
}

/** The number of proven records of each session. Throws if anything is wrong. */
export function verifyFromDocs(bundle: string, keyDocument: string): Record<string, number> {
  const [first, ...lines] = bundle
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  const end = lines.pop();
  assert.equal(first.format, "acs-trail-bundle/1");
  const checkpoint = acceptCheckpoint(first.checkpoint, keyDocument);
  const sessions: any[] = [];
  let anchors = 0;
  for (const line of lines) {
    const session = sessions.at(-1);
    if (line.type === "session") sessions.push({ id: line.session_id, records: 0, trail: Buffer.alloc(32), leaf: -1 });
    else if (line.type === "anchor") {
      const { session_id: id, records, trail } = line.anchor;
      assert.deepEqual([id, records, hex(trail)], [session.id, session.records, session.trail]);
      const leaf = JSON.parse(line.leaf);
      assert.deepEqual(
        rootFrom(canonicalize(line.anchor)!, line.index, leaf.anchors, line.path),
        hex(leaf.anchors_root),
      );
      assert.deepEqual(rootFrom(line.leaf, line.leaf_index, checkpoint.size, line.leaf_path), checkpoint.root);
      assert(line.leaf_index > session.leaf);
      Object.assign(session, { leaf: line.leaf_index, proven: records });
      anchors++;
    } else Object.assign(session, { records: session.records + 1, trail: H(session.trail, digestOf(line)) });
  }
  for (const { records, proven } of sessions) assert.equal(proven, records);
  const records = sessions.reduce((sum, session) => sum + session.records, 0);
  assert.deepEqual(end, { type: "end", sessions: sessions.length, records, anchors });
  return Object.fromEntries(sessions.map(({ id, proven }) => [id, proven]));
}
