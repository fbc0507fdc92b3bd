import { existsSync } from "node:fs";
import { appendFile, chown } from "node:fs/promises";
import { join } from "node:path";
import { accountOf, freePorts, LOOPBACK, run, startService } from "./process.js";

async function serverPrograms(): Promise<string> {
  const bin = (await run("pg_config", ["--bindir"])).trim();
  if (!existsSync(join(bin, "initdb"))) throw new Error(`${bin} holds no PostgreSQL server.`);
  return bin;
}

export async function installPostgres(): Promise<string> {
  return serverPrograms().catch(async () => {
    console.error("Installing the postgresql package, which needs root");
    await run("apt-get", ["update"]);
    const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
    await run("apt-get", ["install", "-y", "--no-install-recommends", "postgresql"], { env });
    return serverPrograms();
  });
}

async function runOnData(dir: string, program: string, args: string[]): Promise<void> {
  const command = join(await serverPrograms(), program);
  await run(command, ["-D", join(dir, "data"), ...args], { cwd: dir, ...(await accountOf("postgres")) });
}

export async function stopPostgres(dir: string): Promise<void> {
  if (existsSync(join(dir, "data", "postmaster.pid"))) await runOnData(dir, "pg_ctl", ["stop", "-m", "immediate"]);
}

/** A server with PostgreSQL's default durability: commits are synced to disk. */
export async function startPostgres() {
  await installPostgres();
  return startService("postgres", stopPostgres, async (dir) => {
    const account = await accountOf("postgres");
    if (account) await chown(dir, account.uid, account.gid);
    const { port } = await freePorts("port");
    await runOnData(dir, "initdb", ["-U", "postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]);
    await appendFile(
      join(dir, "data", "postgresql.conf"),
      `listen_addresses = '${LOOPBACK}'\nport = ${port}\nunix_socket_directories = ''\n`,
    );
    return {
      addresses: { url: `postgres://postgres@${LOOPBACK}:${port}/postgres` },
      launch: () => runOnData(dir, "pg_ctl", ["start", "--wait", "--log", join(dir, "output.log")]),
    };
  });
}
