import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import { cached } from "./cache.js";
import { accountOf, freePorts, LOOPBACK, launchDaemon, run, startService, stopDaemon } from "./process.js";

const ENVIRONMENT = join(import.meta.dirname, "opensearch-environment.yaml");
/** Each of the other modules adds to the start-up time. */
const MODULES = ["transport-netty4", "analysis-common", "lang-painless", "mapper-extras"];
const JVM_OPTIONS = [
  "-Xms512m",
  "-Xmx512m",
  "-XX:+UseSerialGC",
  "-XX:-UsePerfData",
  "-javaagent:agent/opensearch-agent.jar",
];

/** Returns the conda environment that holds OpenSearch and its Java. */
export async function installOpenSearch(): Promise<string> {
  const build = (dir: string) =>
    run("micromamba", ["create", "--yes", "--quiet", "--prefix", join(dir, "env"), "--file", ENVIRONMENT]);
  return join(await cached("opensearch", ENVIRONMENT, build), "env");
}

/** One node without the security plugin. It answers on `url` once this resolves, also after `restart`. */
export async function startOpenSearch() {
  const installed = await installOpenSearch();
  return startService("opensearch", stopDaemon, async (dir) => {
    // OpenSearch refuses to run as root, and another account cannot read root's cache. So it runs from a copy.
    const account = await accountOf("nobody");
    const [home, source] = [join(dir, "home"), join(installed, "libexec/opensearch")];
    for (const folder of ["modules", "plugins", "logs", "tmp"]) await mkdir(join(home, folder), { recursive: true });
    await run("cp", ["-RL", ...["agent", "bin", "config", "lib"].map((part) => join(source, part)), home]);
    await run("cp", ["-RL", ...MODULES.map((name) => join(source, "modules", name)), join(home, "modules")]);
    await run("cp", ["-RL", join(installed, "lib/jvm"), join(dir, "jvm")]);

    const ports = await freePorts("http", "transport");
    const settings = {
      "discovery.type": "single-node",
      "network.host": LOOPBACK,
      "http.port": ports.http,
      "transport.port": ports.transport,
      // The limits are shares of the disk, which a developer's may well exceed.
      "cluster.routing.allocation.disk.threshold_enabled": false,
    };
    await writeFile(join(home, "config/opensearch.yml"), stringify(settings));
    await writeFile(join(home, "config/jvm.options"), [...JVM_OPTIONS, `-Djava.io.tmpdir=${home}/tmp`].join("\n"));
    if (account) await run("chown", ["-R", `${account.uid}:${account.gid}`, dir]);

    const env = { PATH: process.env.PATH, OPENSEARCH_JAVA_HOME: join(dir, "jvm"), OPENSEARCH_TMPDIR: `${home}/tmp` };
    const url = `http://${LOOPBACK}:${ports.http}`;
    async function launch() {
      await launchDaemon(dir, join(home, "bin/opensearch"), [], "] started", { env, ...account });
      const health = await fetch(`${url}/_cluster/health?wait_for_status=yellow&timeout=120s`);
      if (!health.ok) throw new Error(`OpenSearch did not recover: ${await health.text()}`);
    }
    return { addresses: { url }, launch };
  });
}
