import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, openSync, readdirSync, readFileSync } from "node:fs";
import { cp, mkdir, mkdtemp, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { eventually } from "../support/cli.js";
import { installNode24 } from "../support/interop.js";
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

/** Of the working tree, so that changes are tested before they are committed. */
async function copyOfTree(name: string): Promise<string> {
  const copy = join(scratch, name);
  const listed = await run("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: checkout });
  for (const file of listed.split("\0")) {
    if (file && existsSync(join(checkout, file))) await cp(join(checkout, file), join(copy, file));
  }
  return copy;
}

/** Packing builds, and must not rewrite the files that other tests are running. */
async function tarball(): Promise<string> {
  const copy = await copyOfTree("packed");
  await symlink(join(checkout, "node_modules"), join(copy, "node_modules"));
  const printed = await npm(copy, "pack", "--silent", "--pack-destination", scratch);
  return join(scratch, printed.trim().split("\n").at(-1)!);
}

async function gitUrl(): Promise<string> {
  const cwd = await copyOfTree("repository");
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  await run("git", ["init"], { cwd });
  await run("git", ["add", "."], { cwd });
  await run("git", [...identity, "commit", "--message", "Snapshot"], { cwd });
  return `git+${pathToFileURL(cwd)}`;
}

const folderOf = (from: string) => join(scratch, from);
const installs = new Map<string, Promise<unknown>>();

/** --engine-strict makes an error of what a user would see as a warning. */
async function install(from: string, source: () => Promise<string>) {
  await mkdir(folderOf(from));
  await writeFile(join(folderOf(from), "package.json"), '{"type": "module"}');
  await npm(folderOf(from), "install", "--engine-strict", await source());
}

const manual = readFileSync(join(checkout, "docs/library.md"), "utf8");
const EXAMPLES = [...manual.matchAll(/```ts\n(.*?)```\n\n```text\n(.*?)```/gs)];

const ourNode = async () => process.execPath;

describe.each([
  { from: "tarball", source: tarball, on: process.version, findNode: ourNode },
  { from: "tarball", source: tarball, on: "Node 24", findNode: installNode24 },
  { from: "git", source: gitUrl, on: process.version, findNode: ourNode },
])("installed from $from, on $on", ({ from, source, findNode }) => {
  let [cwd, binary] = ["", ""];
  let options: { cwd: string; env: typeof env };
  beforeAll(async () => {
    if (!installs.has(from)) installs.set(from, install(from, source));
    await installs.get(from);
    cwd = await mkdtemp(join(folderOf(from), "run-"));
    binary = join(folderOf(from), "node_modules/.bin/acs-trail");
    options = { cwd, env: { ...env, PATH: `${dirname(await findNode())}:${env.PATH}` } };
  });

  const acsTrail = (...args: string[]) => run(binary, args, options);
  const node = (...args: string[]) => run("node", args, options);
  const tsc = (...args: string[]) =>
    run(join(checkout, "node_modules/.bin/tsc"), ["--strict", "--module", "nodenext", "--target", "es2023", ...args], {
      cwd,
    });

  test("prints its version", async () => {
    const { version } = JSON.parse(await readFile(join(checkout, "package.json"), "utf8"));
    expect(await acsTrail("--version")).toBe(`${version}\n`);
  });

  test("verifies what it simulates", async () => {
    await writeFile(join(cwd, "secret.key"), "a secret for this test only, of some length");
    const key = ["--hmac-key", "lab=secret.key"];
    await writeFile(join(cwd, "records.jsonl"), await acsTrail("simulate", "--sessions", "1", "--steps", "20", ...key));
    expect(JSON.parse(await acsTrail("verify", "records.jsonl", "--json", ...key))).toMatchObject({
      sessions: [{ verdict: "verified" }],
      unreadable: 0,
    });
  });

  test("runs the demo, and serves the console and its API", async () => {
    const log = join(cwd, "demo.log");
    const output = openSync(log, "w");
    const args = ["demo", "--port", "0", "--data-dir", "demo"];
    const demo = spawn(binary, args, { ...options, stdio: ["ignore", output, output] });
    const exited = once(demo, "exit");
    try {
      const printed = () => readFileSync(log, "utf8");
      const found = () => /(http:\S+)\/#token=(\S+)\n/.exec(printed());
      await eventually(() => found() ?? demo.exitCode !== null, "the demo's link", 250_000);
      expect(found(), printed()).not.toBeNull();
      const [, origin, token] = found()!;
      const get = async (path: string, headers = {}) => {
        const response = await fetch(new URL(path, origin), { headers });
        expect(response.status, path).toBe(200);
        return { type: response.headers.get("content-type"), text: await response.text() };
      };

      const page = await get("/sessions");
      const assets = [...page.text.matchAll(/(?:src|href)="\.?(\/[^"]+)"/g)].map(([, path]) => get(path!));
      expect((await Promise.all(assets)).map(({ type }) => type)).toEqual(
        expect.arrayContaining([expect.stringContaining("javascript"), expect.stringContaining("text/css")]),
      );

      const bearer = { authorization: `Bearer ${token}` };
      const [session] = JSON.parse((await get("/v1/sessions?verdict=verified", bearer)).text).items;
      await writeFile(
        join(cwd, "session.bundle"),
        (await get(`/v1/bundle?session=${session.session_id}`, bearer)).text,
      );
    } finally {
      demo.kill();
    }
    expect(await exited).toEqual([0, null]);
    await writeFile(join(cwd, "keys.pub.json"), await acsTrail("keys", "export", "--data-dir", "demo"));
  });

  // It reads the files that the two tests above leave.
  test("type-checks and runs the library's examples", async () => {
    expect(EXAMPLES).toHaveLength(manual.match(/```ts/g)!.length);
    for (const [index, [, code]] of EXAMPLES.entries()) await writeFile(join(cwd, `${index}.ts`), code!);
    const nodeTypes = ["--types", "node", "--typeRoots", join(checkout, "node_modules/@types"), "--skipLibCheck"];
    await tsc(...nodeTypes, ...EXAMPLES.map((_, index) => `${index}.ts`));
    for (const [index, [, , printed]] of EXAMPLES.entries()) expect(await node(`${index}.js`)).toBe(printed);
  });

  test("the library's types need no others", async () => {
    await writeFile(join(cwd, "bare.ts"), 'export * from "acs-trail";');
    const listed = (await tsc("--noEmit", "--listFiles", "bare.ts")).split("\n");
    const ours = listed.filter((path) => path.startsWith(join(folderOf(from), "node_modules")));
    expect(ours).not.toEqual([]);
    expect(ours.filter((path) => !/acs-trail\/dist\/(index|library\/\w+|model\/errors)\.d\.ts$/.test(path))).toEqual(
      [],
    );
  });

  test("importing the library starts nothing, and loads no driver or server", async () => {
    const hooks = `export const resolve = (name, context, next) =>
      /^(pg|kafkajs|fastify|pino|prom-client|@electric-sql|@opentelemetry)\\b/.test(name)
        ? Promise.reject(new Error(name)) : next(name, context);`;
    await writeFile(join(cwd, "hooks.js"), hooks);
    const script = `(await import("node:module")).register("./hooks.js", import.meta.url);
      const globals = () => Object.keys(globalThis).filter((name) => !name.startsWith("__zod"));
      const state = () => JSON.stringify([globals(), process.eventNames(), process.env]);
      const before = state();
      const library = await import("acs-trail");
      console.log(state() === before, Object.keys(library).join(), await import("pg").catch(String));`;
    await writeFile(join(cwd, "import.js"), script);
    expect(await node("import.js")).toBe(
      "true InputError,exchangeRecord,failureRecord,toOcsf,toOtlp,verifyBundle,verifyFiles,verifyRecords Error: pg\n",
    );
  });

  test("loads the Kafka client and its codecs", async () => {
    const parts = join(folderOf(from), "node_modules/acs-trail/dist/parts");
    const part = readdirSync(parts).find((name) =>
      /function startKafkaSource/.test(readFileSync(join(parts, name), "utf8")),
    );
    const script = `import("${pathToFileURL(join(parts, part!))}").then((module) => console.log(typeof module.serve))`;
    expect(await node("--eval", script)).toBe("function\n");
  });
});

test("the build needs only what Docker is given", async () => {
  const copy = folderOf("docker");
  const lines = (await readFile(join(checkout, ".dockerignore"), "utf8")).split("\n");
  const admitted = lines.filter((line) => line.startsWith("!")).map((line) => line.slice(1).replace("*", ""));
  for (const path of admitted) await cp(join(checkout, path), join(copy, path), { recursive: true });
  await symlink(join(checkout, "node_modules"), join(copy, "node_modules"));
  await npm(copy, "run", "build");
  expect(await run(process.execPath, [join(copy, "dist/cli/main.js"), "--version"])).toMatch(/^\d+\.\d+/);
});
