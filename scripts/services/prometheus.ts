import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import { freePorts, LOOPBACK, launchDaemon, startService, stopDaemon } from "./process.js";

/** Runs the `prometheus` on the PATH, which Debian's package of that name provides. */
export const startPrometheus = (config: object) =>
  startService("prometheus", stopDaemon, async (dir) => {
    const address = `${LOOPBACK}:${(await freePorts("web")).web}`;
    const file = join(dir, "prometheus.yml");
    await writeFile(file, stringify(config));
    const args = [
      `--config.file=${file}`,
      `--storage.tsdb.path=${join(dir, "data")}`,
      `--web.listen-address=${address}`,
    ];
    return {
      addresses: { url: `http://${address}` },
      launch: () => launchDaemon(dir, "prometheus", args, "Server is ready to receive web requests"),
    };
  });
