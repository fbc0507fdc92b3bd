import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { run } from "../support/services.js";

const checkout = join(import.meta.dirname, "../..");
/** A user's shell has neither our settings nor the checkout's tools. */
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(ACS_TRAIL|OTEL|NODE_ENV)/.test(name))),
  PATH: process.env.PATH?.split(":")
    .filter((dir) => !dir.includes("node_modules"))
    .join(":"),
};
const npm = (cwd: string, ...args: string[]) =>
  run("npm", [...args, "--prefer-offline", "--no-audit", "--no-fund"], { cwd, env });

let scratch: string;
beforeAll(async () => {
  scratch = await mkdtemp(join(tmpdir(), "acs-trail-package-"));
});
afterAll(() => rm(scratch, { recursive: true, force: true }));

async function tarball(): Promise<string> {
  const printed = await npm(checkout, "pack", "--silent", "--pack-destination", scratch);
  return join(scratch, printed.trim().split("\n").at(-1)!);
}

/** A repository of the working tree, so that changes are tested before they are committed. */
async function gitUrl(): Promise<string> {
  const cwd = join(scratch, "repository");
  const listed = await run("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: checkout });
  for (const file of listed.split("\0")) {
    if (file && existsSync(join(checkout, file))) await cp(join(checkout, file), join(cwd, file));
  }
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  await run("git", ["init"], { cwd });
  await run("git", ["add", "."], { cwd });
  await run("git", [...identity, "commit", "--message", "Snapshot"], { cwd });
  return `git+${pathToFileURL(cwd)}`;
}

describe.each([
  { from: "tarball", source: tarball },
  { from: "git", source: gitUrl },
])("installed from $from", ({ from, source }) => {
  let cwd: string;
  beforeAll(async () => {
    cwd = join(scratch, from);
    await mkdir(cwd);
    await writeFile(join(cwd, "package.json"), "{}");
    await npm(cwd, "install", await source());
  });

  const acsTrail = (...args: string[]) =>
    spawnSync(join(cwd, "node_modules/.bin/acs-trail"), args, { cwd, env, encoding: "utf8", timeout: 200_000 });

  test("prints its version", async () => {
    const { version } = JSON.parse(await readFile(join(checkout, "package.json"), "utf8"));
    expect(acsTrail("--version")).toMatchObject({ status: 0, stdout: `${version}\n` });
  });

  test("verifies what it simulates", async () => {
    await writeFile(join(cwd, "secret"), "a secret for this test only, of some length");
    const key = ["--hmac-key", "test=secret"];
    const simulated = acsTrail("simulate", "--sessions", "2", "--steps", "20", ...key);
    expect(simulated.status, simulated.stderr).toBe(0);
    await writeFile(join(cwd, "records.jsonl"), simulated.stdout);

    const verified = acsTrail("verify", "records.jsonl", "--json", ...key);
    expect(verified.status, verified.stderr).toBe(0);
    expect(JSON.parse(verified.stdout)).toMatchObject({
      sessions: [{ verdict: "verified" }, { verdict: "verified" }],
      unreadable: 0,
    });
  });

  test("runs the demo", () => {
    const demo = acsTrail("demo", "--no-serve");
    expect(demo.status, demo.stderr).toBe(0);
    expect(demo.stdout).toContain("verified");
  });

  test("loads the Kafka client and its codecs", async () => {
    const source = pathToFileURL(join(cwd, "node_modules/acs-trail/dist/sources/kafka/source.js"));
    const script = `import("${source}").then((module) => console.log(typeof module.startKafkaSource))`;
    expect(await run(process.execPath, ["--eval", script], { cwd, env })).toBe("function\n");
  });
});
