import type { ContentRule } from "../../map/content.js";
import { UserError } from "../../model/errors.js";
import type { Log } from "../../model/log.js";
import { quoted } from "../../model/text.js";
import { openBackend } from "../../sinks/backends.js";
import { otlpEnabled } from "../../sinks/otlp-settings.js";
import { type ConfiguredSink, compileFilter, type SinkPolicy } from "../../sinks/policy.js";
import type { ContentSettings } from "../../sinks/settings.js";
import type { Config } from "../config/schema.js";
import { readSmallFile } from "../keys/read-small-file.js";

const MIN_KEY_BYTES = 32;

const shorthands = ({ ocsf }: Config): string[] => [
  ...(ocsf.file === undefined ? [] : ["ocsf-file"]),
  ...(otlpEnabled(process.env) ? ["otlp"] : []),
];

export const sinkNames = (config: Config): string[] => [
  ...new Set([...shorthands(config), ...Object.keys(config.sinks)]),
];

export async function openSinks(config: Config, log: Log): Promise<ConfiguredSink[]> {
  const sinks: ConfiguredSink[] = [];
  for (const name of sinkNames(config)) sinks.push(await openSink(config, name, log));
  return sinks;
}

export async function openSink(config: Config, name: string, log: Log): Promise<ConfiguredSink> {
  const ocsf = { allowClass: config.ocsf.allow_class, consoleUrl: config.public_url };
  const settings = Object.hasOwn(config.sinks, name) ? config.sinks[name] : undefined;
  if (shorthands(config).includes(name)) {
    if (settings) {
      const other = name === "otlp" ? "the OTEL_* variables make" : "--ocsf-file makes";
      throw new UserError(`sinks.${name}: ${other} a sink of this name too. Rename this one, or turn that one off.`);
    }
    if (name === "otlp") return (await import("../../sinks/otlp.js")).openOtlpSink();
    return (await import("../../sinks/ocsf-file.js")).openOcsfFileSink(config.ocsf.file ?? "", ocsf);
  }
  if (!settings) {
    throw new UserError(`No sink ${quoted(name)} is configured. Sinks: ${sinkNames(config).join(", ") || "none"}.`);
  }
  const policy: SinkPolicy = {
    filter: settings.filter && compileFilter(settings.filter),
    content: settings.content && (await contentRule(name, settings.content)),
    startsNow: settings.start === "now",
  };
  return Object.assign(await openBackend(name, settings, { ocsf, kafka: config.kafka, log }), { policy });
}

async function contentRule(sink: string, settings: ContentSettings): Promise<ContentRule | undefined> {
  const { mode, key_file: file, key_env: variable = "", max_bytes: maxBytes } = settings;
  if (mode !== "hash") return mode === "include" ? { mode, maxBytes } : undefined;
  // Latin-1 keeps every byte, so that the key may be binary.
  const stored = file
    ? await readSmallFile(file, `the content key of the sink ${sink}`, 65_536)
    : Buffer.from(process.env[variable] ?? "");
  const key = Buffer.from(stored.toString("latin1").replace(/\r?\n$/, ""), "latin1");
  if (key.length >= MIN_KEY_BYTES) return { mode, key };
  // The variable's name is not repeated: a common mistake is to put the key itself there.
  throw new UserError(
    `sinks.${sink}.content.${file ? "key_file" : "key_env"} gives ${key.length} bytes, and a key needs ${MIN_KEY_BYTES}. Make one with: openssl rand -hex 32`,
  );
}
