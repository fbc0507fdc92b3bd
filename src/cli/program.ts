import { Command, InvalidArgumentError, Option } from "commander";
import { PRODUCT } from "../map/tables.js";
import { CHECKS } from "../model/verdict.js";
import { declareCustody } from "./declare/custody.js";
import { declareDelivery } from "./declare/delivery.js";
import { declareIntake } from "./declare/intake.js";
import { declareQueries } from "./declare/queries.js";
import { declareReports } from "./declare/reports.js";
import { json, listed, number, repeated, running } from "./declare/shared.js";
import { declareShip } from "./declare/ship.js";

export type { Call } from "./declare/shared.js";

function checks(value: string, earlier?: string[]): string[] {
  const names = listed(value, earlier);
  if (names.every((name) => CHECKS.some((check) => check === name))) return names;
  throw new InvalidArgumentError(`The checks are ${CHECKS.join(", ")}.`);
}

export const program = new Command(PRODUCT.name)
  .description("Audit and telemetry pipeline for the OWASP Agent Control Standard")
  .version(PRODUCT.version)
  .exitOverride()
  .configureHelp({ showGlobalOptions: true })
  .option("--config <file>", "the configuration (default: acs-trail.yaml, if there is one)")
  .option("--data-dir <dir>", "holds the signing keys and the embedded store (default: .acs-trail)")
  .option("--database-url <url>", "a Postgres server, in place of the embedded store")
  .option("--hmac-key <id=file>", "an HMAC secret; also id=base64:file and id=hex:file (repeatable)", repeated)
  .option("--guardian-keys <file>", "a Guardian's acs-lab-keys/1 document (repeatable)", repeated)
  .option("--guardian-fingerprint <sha256>", "accept only these of its keys (repeatable)", listed)
  .option("--recipe <name>", "python: a head that the Python Guardian's recipe does not reach is broken")
  .option("--require-signatures", "a missing signature is broken")
  .option("--kafka-brokers <host:port,…>", "Kafka's brokers", listed)
  .option("--kafka-topic <name>", "the topic (default: acs.decisions)")
  .option("--kafka-group <name>", "the consumer group (default: acs-trail)")
  .option("--ocsf-file <file>", "append OCSF events to this JSON Lines file")
  .option("--port <number>", "the port of the API, console and intake (default: 8780, or a free one)");

program
  .command("demo")
  .description("run synthetic traffic with planted incidents through the pipeline, and show what was found")
  .option("--no-serve", "exit when done, and do not serve the console")
  .addOption(json())
  .action(running(async () => (await import("./commands/demo.js")).demo));

program
  .command("serve")
  .description(
    "run a worker: take records from Kafka, HTTP or files, verify, store, anchor, deliver, and serve the console",
  )
  .action(running(async () => (await import("./commands/serve.js")).serve));

program
  .command("ingest")
  .description("store files, anchor them, deliver their events and exit")
  .argument("<files...>", "files, folders, or - for standard input")
  .addOption(json())
  .action(running(async () => (await import("./commands/ingest.js")).ingest));

program
  .command("convert")
  .description("print files as OCSF events or OTLP/JSON requests, one a line, and store nothing")
  .argument("<files...>", "files, folders, or - for standard input")
  .addOption(new Option("--to <format>", "what to print").choices(["ocsf", "otlp"]).makeOptionMandatory())
  .action(running(async () => (await import("./commands/convert.js")).convert));

program
  .command("verify")
  .description("verify sessions in files, in the ledger or in a bundle (exit 0 passed, 1 broken, 3 unproven)")
  .argument("[files...]", "files, folders, or - for standard input")
  .option("--session <id>", "a session in the ledger (repeatable)", repeated)
  .option("--all", "the whole ledger")
  .option("--bundle <file>", "a bundle, offline")
  .option("--trust <file>", "public keys from `keys export` (repeatable; default: those in the data folder)", repeated)
  .option("--checkpoint <file>", "also prove that the log extends this checkpoint (repeatable)", repeated)
  .option("--require <checks>", `the checks that a pass needs, of ${CHECKS.join(",")}`, checks)
  .addOption(json())
  .action(running(async () => (await import("./commands/verify.js")).verify));

program
  .command("bundle")
  .description("write a session's records and proofs to a file that verifies offline")
  .argument("<session>", "the session's id")
  .requiredOption("-o, --output <file>", "where to write; the file holds prompts and arguments")
  .option("--subagents", "include its subagents' sessions")
  .action(running(async () => (await import("./commands/bundle.js")).bundle));

program
  .command("checkpoint")
  .description("print the newest signed checkpoint")
  .option("--new-log", "after a restore or the loss of the keys: start a new log that cites the last checkpoint")
  .addOption(
    new Option("--after <file>", "the checkpoint to cite (default: the one this worker kept)").implies({
      newLog: true,
    }),
  )
  .action(running(async () => (await import("./commands/checkpoint.js")).checkpoint));

const keys = program.command("keys").description("manage the keys that sign checkpoints");
const keyCommands = () => import("./commands/keys.js");
keys
  .command("init")
  .description("make keys in the data folder, unless it has some")
  .option("--origin <name>", "the log's name (default: a random one)")
  .option("--no-countersign", "sign with Ed25519 alone, without ML-DSA-65")
  .action(running(async () => (await keyCommands()).init));
keys
  .command("export")
  .description("print the public keys, for verify --trust")
  .action(running(async () => (await keyCommands()).exportKeys));
keys
  .command("rotate")
  .description("replace the private keys, and keep the old public ones")
  .action(running(async () => (await keyCommands()).rotate));

program
  .command("status")
  .description("show what the ledger holds, and how far each source, sink and checkpoint has got")
  .addOption(json())
  .action(running(async () => (await import("./commands/status.js")).status));

program
  .command("quarantine")
  .description("list the records that could not be read, show one, or try them again")
  .option("--code <code>", "only those with this code, such as unknown_format")
  .option("--limit <count>", "how many to list", number, 1000)
  .option("--after <id>", "list from the one after this")
  .option("--show <id>", "print a record's bytes")
  .addOption(new Option("--retry", "read them again, and store those that can now be read").conflicts("show"))
  .addOption(json())
  .action(running(async () => (await import("./commands/quarantine.js")).quarantine));

declareQueries(program);
declareReports(program);
declareShip(program);
declareIntake(program);
declareDelivery(program);
declareCustody(program);

program
  .command("simulate")
  .description("print synthetic ACS traffic, signed if --hmac-key is given, or send it to --kafka-brokers")
  .option(
    "--sessions <count>",
    "sessions, those of subagents included (default: 10, and one for each incident)",
    number,
  )
  .option("--steps <count>", "steps in all (default: 50 for each session)", number)
  .option("--seed <text>", "the same seed gives the same bytes", "1")
  .option("--concurrency <count>", "sessions under way at once (default: up to 1,000)", number)
  .option("--start-time <time>", "an RFC 3339 time, or now (default: a fixed one)")
  .option("--format <name>", "native or transcript")
  .option("--entries <style>", "own (on the Guardian's clock), recipe (the Python Guardian's) or none")
  .option("--failure-rate <share>", "the share of steps whose decision fails, from 0 to 1", number)
  .option("--large-steps", "add a rare tail of steps of up to 1 MB")
  .option("--hosts <count>", "name one of this many hosts on each record", number)
  .option("--spread <minutes>", "start the first sessions over this long", number)
  .option("--outage <after,minutes>", "cut the Guardian off, such as 10,60", (value) => listed(value).map(number))
  .option("--plant <incidents>", "incidents to plant, by name, or all", listed)
  .option("-o, --output <file>", "write to a file")
  .action(running(async () => (await import("./commands/simulate.js")).simulate));
