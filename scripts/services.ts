import { existsSync } from "node:fs";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Command } from "commander";
import { cacheDir } from "./services/cache.js";
import { installCollector } from "./services/collector.js";
import { installKafka } from "./services/kafka.js";
import { installOpenSearch } from "./services/opensearch.js";
import { installPostgres } from "./services/postgres.js";
import { startSet, stopSet } from "./services/set.js";

const stateFile = join(cacheDir, "running.json");
const program = new Command("tsx scripts/services.ts").description(
  "Kafka, PostgreSQL and the OpenTelemetry Collector on loopback, for tests and benchmarks",
);

program
  .command("install")
  .description("download and build what is missing, OpenSearch too; needs Java 17, Maven, Go and micromamba")
  .action(async () => {
    await Promise.all([installCollector(), installKafka(), installOpenSearch(), installPostgres()]);
  });

program
  .command("start")
  .description("start the services that the environment does not name, and print their variables for eval")
  .action(async () => {
    if (existsSync(stateFile)) program.error("The services were already started. Stop them first.");
    const set = await startSet();
    await mkdir(cacheDir, { recursive: true });
    await writeFile(stateFile, JSON.stringify(set));
    for (const { name, dir } of set.started) console.error(`Started ${name} in ${dir}`);
    for (const [name, value] of Object.entries(set.env)) console.log(`export ${name}='${value}'`);
  });

program
  .command("stop")
  .description("stop what start started, and delete its data")
  .action(async () => {
    if (!existsSync(stateFile)) return;
    await stopSet(JSON.parse(await readFile(stateFile, "utf8")));
    await rm(stateFile);
  });

await program.parseAsync().catch((error: Error) => program.error(error.message));
