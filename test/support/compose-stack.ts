import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parse } from "yaml";
import { startPrometheus } from "../../scripts/services/prometheus.js";
import { acsTrail, CLI, scratch, startWorker } from "./cli.js";
import { query, workerSetup } from "./pipeline.js";
import { freePorts, run } from "./services.js";

const yaml = (path: string) => parse(readFileSync(path, "utf8"));
export const { services: compose } = yaml("docker-compose.yml");
export const { datasources } = yaml("deploy/grafana-datasources.yaml");

/** The source of the volume that a service has at this path. */
export const mountedAt = (service: string, path: string): string | undefined =>
  compose[service].volumes.map((volume) => volume.split(":")).find(([, target]) => target === path)?.[0];

/** Does what Compose would with the repository's own files, on processes of this machine. */
export class Stack {
  readonly tokens = scratch();

  /** A Postgres server of the test's own, since roles belong to a whole server. */
  constructor(private readonly serverUrl: string) {}

  urlOf(user: string): string {
    return Object.assign(new URL(this.serverUrl), {
      username: user,
      pathname: compose.postgres.environment.POSTGRES_DB,
    }).href;
  }

  /** The service's settings, with this machine's database. */
  #env(service: string) {
    const { username } = new URL(compose[service].environment.ACS_TRAIL_DATABASE_URL);
    return { ACS_TRAIL_DATABASE_URL: this.urlOf(username) };
  }

  async setUp(): Promise<void> {
    const { POSTGRES_USER: owner, POSTGRES_DB: database } = compose.postgres.environment;
    await query(this.serverUrl, `create role ${owner} superuser login`);
    await query(this.serverUrl, `create database ${database} owner ${owner}`);
    for (const [file, target] of compose.postgres.volumes.map((volume) => volume.split(":"))) {
      if (target.startsWith("/docker-entrypoint-initdb.d/")) await query(this.urlOf(owner), readFileSync(file, "utf8"));
    }
    const { status, stderr } = await acsTrail(compose.migrate.command, { env: this.#env("migrate") });
    if (status !== 0) throw new Error(stderr);
  }

  /** Returns what the service `tokens` logs. */
  makeTokens(...args: string[]): Promise<string> {
    const bin = scratch();
    writeFileSync(join(bin, "acs-trail"), `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n`);
    chmodSync(join(bin, "acs-trail"), 0o755);
    const [shell, script] = compose.tokens.entrypoint;
    const env = { ...this.#env("tokens"), PATH: `${bin}:${process.env.PATH}` };
    return run(shell, [resolve(mountedAt("tokens", script)!), ...args], { cwd: this.tokens, env });
  }

  token = (name: string) => readFileSync(join(this.tokens, name), "utf8").trim();

  /** Two, which share their keys, so that a figure that is summed twice shows. */
  async startWorkers(topic: string, settings: Record<string, string>) {
    const { args, env } = workerSetup(topic, this.#env("worker").ACS_TRAIL_DATABASE_URL);
    return Object.values(await freePorts("first", "second")).map((port) => ({
      ...startWorker(args, { env: { ...env, ...settings, ACS_TRAIL_PORT: String(port) } }),
      address: `127.0.0.1:${port}`,
    }));
  }

  startPrometheus(targets: string[]) {
    const config = yaml(mountedAt("prometheus", "/etc/prometheus/prometheus.yml")!);
    const [job] = config.scrape_configs;
    const tokensAt = compose.prometheus.volumes.find((volume) => volume.startsWith("tokens:")).split(":")[1];
    job.authorization.credentials_file = job.authorization.credentials_file.replace(tokensAt, this.tokens);
    job.static_configs = [{ targets }];
    config.global = { scrape_interval: "1s", evaluation_interval: "1s" };
    config.rule_files = config.rule_files.map((path) => resolve(mountedAt("prometheus", path)!));
    return startPrometheus(config);
  }
}
