// The commands that read no traffic.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "../test/support/cli.js";
import { keyOption } from "../test/support/pipeline.js";
import { freshDatabase, services } from "../test/support/services.js";
import { agree, ROUNDS, STEPS } from "./measure.js";
import { Stopwatch, smallAndLarge } from "./stopwatch.js";
import { occurrences, tail } from "./tail.js";
import { emptyTopic, SESSIONS } from "./workload.js";

export async function chores() {
  const watch = new Stopwatch();
  const inFolder = Array.from({ length: ROUNDS }, () => ["--data-dir", scratch()]);
  const inDatabase: string[][] = [];
  while (inDatabase.length < ROUNDS) inDatabase.push(["--database-url", await freshDatabase()]);

  for (const verb of ["init", "export", "rotate"])
    await watch.rounds(`\`keys ${verb}\``, (round) => ["keys", verb, ...inFolder[round]!]);
  await watch.rounds("`migrate`, an empty database", (round) => ["migrate", ...inDatabase[round]!]);
  for (const [verb, ...name] of [["create", "bench"], ["list"], ["revoke", "bench"]])
    await watch.rounds(`\`tokens ${verb}\``, (round) => ["tokens", verb!, ...name, ...inDatabase[round]!]);
  await watch.rounds("`demo --no-serve`", ["demo", "--no-serve"]);

  const file = join(scratch(), "traffic.jsonl");
  const many = ["simulate", "--steps", `${STEPS}`, "--sessions", `${SESSIONS}`, ...keyOption()];
  const toKafka = ["--kafka-brokers", services.kafkaBrokers.join(), "--kafka-topic", await emptyTopic()];
  const steps = `${STEPS.toLocaleString("en-US")} steps`;
  await watch.rounds("`simulate`, 500 steps", ["simulate", "-o", file, ...keyOption()]);
  await watch.rounds(`\`simulate\`, ${steps}`, [...many, "-o", file]);
  agree("simulated steps", occurrences(tail(file)(), '"entries":'), STEPS);
  rmSync(file);
  await watch.once(`\`simulate\`, ${steps} to Kafka`, [...many, ...toKafka]);
  smallAndLarge("Commands that read no traffic", { Time: watch });
}
