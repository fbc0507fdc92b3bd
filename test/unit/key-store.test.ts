import { execFile } from "node:child_process";
import {
  chmod,
  mkdir,
  mkdtemp,
  readdir,
  readFile,
  rename,
  rm,
  stat,
  symlink,
  truncate,
  writeFile,
} from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inspect, promisify } from "node:util";
import { afterEach, beforeEach, describe, expect, it } from "vitest";
import { initKeys, type Keys, loadKeys, readTrustFile, rotateKeys } from "../../src/app/keys/key-store.js";
import { readSmallFile } from "../../src/app/keys/read-small-file.js";
import { signCheckpoint, verifyCheckpoint } from "../../src/evidence/checkpoint.js";
import { formatTrust } from "../../src/evidence/trust.js";
import { UserError } from "../../src/model/errors.js";

const run = promisify(execFile);
let root: string;
let dir: string;
let path: string;
beforeEach(async () => {
  root = await mkdtemp(join(tmpdir(), "acs-trail-keys-"));
  dir = join(root, "data");
  path = join(dir, "keys.json");
});
afterEach(() => rm(root, { recursive: true }));

const noteOf = ({ signer }: Keys) => signCheckpoint({ origin: signer.origin, size: 1, root: Buffer.alloc(32) }, signer);
const modeOf = async (file: string) => (await stat(file)).mode & 0o777;
const seedsIn = async (file: string): Promise<string[]> =>
  Object.values(JSON.parse(await readFile(file, "utf8")).seeds);

async function refusalOf(attempt: Promise<unknown>): Promise<string> {
  const error: any = await attempt.catch((error) => error);
  expect(error).toBeInstanceOf(UserError);
  expect(error.message).not.toContain("\n");
  return error.message;
}

describe("initKeys", () => {
  it("makes private keys that countersign, once", async () => {
    expect(await loadKeys(dir)).toBeUndefined();
    const keys = await initKeys(dir);
    expect(keys.created).toBe(true);
    expect(keys.signer.origin).toMatch(/^acs-trail\/[\da-f]{16}$/);
    expect(keys.trust.keys[0]?.mlDsa65).toBeDefined();
    expect([await modeOf(dir), await modeOf(path), await readdir(dir)]).toEqual([0o700, 0o600, ["keys.json"]]);
    expect(verifyCheckpoint(noteOf((await loadKeys(dir))!), keys.trust)).toHaveProperty("checkpoint");

    const written = await readFile(path, "utf8");
    expect(await initKeys(dir)).toMatchObject({ created: false, trust: keys.trust });
    expect(await refusalOf(initKeys(dir, { origin: "other/log" }))).toContain("another origin");
    expect(await readFile(path, "utf8")).toBe(written);
  });

  it("gives callers that race the same keys", async () => {
    const results = await Promise.all(Array.from({ length: 8 }, () => initKeys(dir)));
    expect(results.filter(({ created }) => created)).toHaveLength(1);
    expect(new Set(results.map(({ trust }) => formatTrust(trust))).size).toBe(1);
    expect(await readdir(dir)).toEqual(["keys.json"]);
  });

  it("returns nothing that would show a seed in a log", async () => {
    const keys = await initKeys(dir);
    const shown = inspect(keys, { depth: null, showHidden: true }) + formatTrust(keys.trust);
    for (const seed of await seedsIn(path)) {
      expect(shown).not.toContain(seed);
      expect(shown).not.toContain(inspect(Buffer.from(seed, "base64")).slice(8, 40));
    }
  });

  it.each(["", "a b", "a+b", "a\nb", 'a"b', "\ufeffa", "a".repeat(257)])(
    "refuses a bad origin (%#)",
    async (origin) => {
      expect(await refusalOf(initKeys(dir, { origin }))).toContain("cannot name a log");
      expect(await readdir(root)).toEqual([]);
    },
  );

  it("says what is in the way", async () => {
    await mkdir(dir);
    await symlink(join(root, "gone"), path);
    expect(await refusalOf(initKeys(dir))).toContain("link to a file that does not exist");
    await writeFile(join(root, "file"), "");
    expect(await refusalOf(initKeys(join(root, "file")))).toContain("not a directory");
  });
});

describe("rotateKeys", () => {
  it("drops the old seeds, and old checkpoints still verify", async () => {
    const first = await initKeys(dir, { origin: "first/log", countersign: false });
    const [oldSeed] = await seedsIn(path);
    const second = await rotateKeys(dir);
    const third = await rotateKeys(dir, { origin: "third/log", countersign: true });
    const loaded = (await loadKeys(dir))!;
    expect(loaded.trust.keys.map(({ origin, mlDsa65 }) => [origin, mlDsa65 !== undefined])).toEqual([
      ["first/log", false],
      ["first/log", false],
      ["third/log", true],
    ]);
    for (const keys of [first, second, third, loaded]) {
      expect(verifyCheckpoint(noteOf(keys), loaded.trust)).toHaveProperty("checkpoint");
    }
    expect(verifyCheckpoint(noteOf(second), first.trust)).toHaveProperty("problem", "untrusted");
    expect(await readFile(path, "utf8")).not.toContain(oldSeed);
    expect([await modeOf(path), await readdir(dir)]).toEqual([0o600, ["keys.json"]]);
  });

  it("loses no generation when rotations race", async () => {
    await initKeys(dir);
    const results = await Promise.allSettled([rotateKeys(dir), rotateKeys(dir), rotateKeys(dir)]);
    const rotated = results.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []));
    const { trust } = (await loadKeys(dir))!;
    expect(rotated).not.toEqual([]);
    expect(trust.keys).toHaveLength(1 + rotated.length);
    for (const keys of rotated) expect(verifyCheckpoint(noteOf(keys), trust)).toHaveProperty("key.mlDsa65.id");
  });

  it("says how to go on after a rotation died", async () => {
    await initKeys(dir);
    await writeFile(`${path}.lock`, "");
    expect(await refusalOf(rotateKeys(dir))).toMatch(/run: rm .*keys\.json\.lock$/);
    expect((await loadKeys(dir))?.trust.keys).toHaveLength(1);
  });

  it("replaces the target of a link", async () => {
    await initKeys(dir);
    const target = join(root, "target.json");
    await rename(path, target);
    await symlink(target, path);
    const before = await seedsIn(target);
    await rotateKeys(dir);
    expect(await seedsIn(target)).not.toEqual(before);
  });

  it("needs keys to rotate", async () => {
    expect(await refusalOf(rotateKeys(dir))).toContain("keys init");
  });
});

describe("loadKeys", () => {
  it("lets only the owner write and the group read", async () => {
    await initKeys(dir);
    for (const mode of [0o400, 0o440, 0o640]) {
      await chmod(path, mode);
      expect(await loadKeys(dir)).toBeDefined();
    }
    for (const mode of [0o644, 0o602, 0o660]) {
      await chmod(path, mode);
      expect(await refusalOf(loadKeys(dir))).toContain(`chmod 600 ${path}`);
    }
  });

  it("refuses a damaged file without quoting it, and init leaves it alone", async () => {
    const { trust } = await initKeys(dir);
    const written = await readFile(path, "utf8");
    const seeds = await seedsIn(path);
    const damaged = [
      ...[0, 1, 90, 150, 1000, written.length - 2].map((length) => written.slice(0, length)),
      ...seeds.flatMap((seed) => [
        written.replace(seed, Buffer.alloc(32).toString("base64")),
        written.replace(seed, seed.slice(4)),
        written.replace(`"${seed}"`, seed),
        written.replace('"origin"', `"${seed}"`),
      ]),
      written.replace('"ml_dsa_65"', '"other"'),
      written.replace(/,\s+"ml_dsa_65": "acs-trail\/.*"/, ""),
      formatTrust(trust),
    ];
    for (const text of damaged) {
      await writeFile(path, text);
      const message = await refusalOf(initKeys(dir));
      expect(message).toContain(path);
      for (const seed of seeds) expect(message).not.toContain(seed.slice(0, 6));
      expect(await readFile(path, "utf8")).toBe(text);
    }
    await truncate(path, 5 * 2 ** 20);
    expect(await refusalOf(loadKeys(dir))).toContain("larger than 4 MB");
  });
});

describe("reading other key files", () => {
  it("takes exported keys, and not the private file", async () => {
    const { trust } = await initKeys(dir);
    await writeFile(join(root, "trust.json"), formatTrust(trust));
    expect(await readTrustFile(join(root, "trust.json"))).toEqual(trust);
    expect(await refusalOf(readTrustFile(path))).toContain("private key file");
    expect(await refusalOf(readTrustFile(dir))).toContain("it is a folder");
    expect(await refusalOf(readTrustFile(join(root, "gone")))).toContain("no such file");
  });

  it.each(["file", "pipe"])("reads a %s up to the limit and no further", async (kind) => {
    const file = join(root, kind);
    if (kind === "pipe") await run("mkfifo", [file]);
    const read = async (text: string) => {
      const writing = writeFile(file, text);
      if (kind === "file") await writing;
      return readSmallFile(file, "the secret", 4).finally(() => writing);
    };
    expect(String(await read("1234"))).toBe("1234");
    expect(await refusalOf(read("12345"))).toBe(`Cannot read the secret ${file}: it is larger than 4 bytes`);
  });
});
