import { existsSync } from "node:fs";
import { z } from "zod";
import { isObject, type Json, type JsonObject } from "../../acs/json.js";
import { UserError } from "../../model/errors.js";
import { quoted } from "../../model/text.js";
import { readSmallFile } from "../keys/read-small-file.js";
import { type Config, configSchema } from "./schema.js";

// One setting has three spellings: the key `kafka.brokers`, the variable ACS_TRAIL_KAFKA_BROKERS and, where it has
// one, the option --kafka-brokers. An option wins over a variable, and a variable over the file.

const DEFAULT_FILE = "acs-trail.yaml";
const PREFIX = "ACS_TRAIL_";
const MAX_FILE_BYTES = 1024 * 1024;

interface Setting {
  path: string[];
  type: z.core.$ZodType;
}

function* settingsOf(schema: z.core.$ZodType, path: string[] = []): Generator<Setting> {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault) {
    yield* settingsOf(schema.unwrap(), path);
  } else if (schema instanceof z.ZodObject) {
    for (const [key, member] of Object.entries(schema.shape)) yield* settingsOf(member, [...path, key]);
  } else yield { path, type: schema };
}

const SETTINGS = [...settingsOf(configSchema)];

/** `options` are a command's, by their camel-case names. */
export async function loadConfig(options: Record<string, unknown>, env = process.env): Promise<Config> {
  const named = typeof options.config === "string" ? options.config : env[`${PREFIX}CONFIG`] || undefined;
  const file = named ?? (existsSync(DEFAULT_FILE) ? DEFAULT_FILE : undefined);
  const values = file === undefined ? {} : await readConfigFile(file);
  const sources = new Map<string, string>();

  for (const { path, type } of SETTINGS) {
    const name = path.join("_");
    const option = options[name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase())];
    const variable = PREFIX + name.toUpperCase();
    // Kubernetes sets ACS_TRAIL_PORT=tcp://… in every pod beside a service of that name.
    const given = option ?? (env[variable]?.startsWith("tcp://") ? undefined : env[variable] || undefined);
    if (given !== undefined)
      sources.set(path.join("."), option === undefined ? variable : `--${name.replaceAll("_", "-")}`);
    const value = given ?? path.reduce<unknown>((at, key) => (isObject(at) ? at[key] : undefined), values);
    if (value !== undefined) set(values, path, typeof value === "string" ? fromText(value, type) : (value as Json));
  }

  // Compiling a parser would take longer than this one use of it.
  const parsed = configSchema.safeParse(values, { jitless: true });
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  const key = issue?.path.filter((part) => typeof part === "string").join(".") ?? "";
  if (issue?.code === "unrecognized_keys") {
    const unknown = issue.keys.map((name) => quoted(key ? `${key}.${name}` : name)).join(", ");
    throw new UserError(`${file}: unknown key ${unknown}. The keys are listed in docs/configuration.md.`);
  }
  throw new UserError(`${sources.get(key) ?? `${file}: ${key}`}: ${issue?.message}.`);
}

function fromText(text: string, type: z.core.$ZodType): Json {
  if (type instanceof z.ZodArray) return text.split(",").map((item) => item.trim());
  if (type instanceof z.ZodBoolean) return /^(true|1)$/i.test(text) || (/^(false|0)$/i.test(text) ? false : text);
  if (type instanceof z.ZodRecord) return Object.fromEntries(new URLSearchParams(text.replaceAll(",", "&")));
  const numeric = type instanceof z.ZodNumber || type instanceof z.ZodLiteral;
  return numeric && /^[\d.]+$/.test(text) ? Number(text) : text;
}

function set(values: JsonObject, [key = "", ...rest]: string[], value: Json): void {
  if (rest.length > 0) values[key] ??= {};
  const inner = values[key];
  if (rest.length === 0) values[key] = value;
  else if (isObject(inner)) set(inner, rest, value);
}

async function readConfigFile(path: string): Promise<JsonObject> {
  const text = String(await readSmallFile(path, "the configuration", MAX_FILE_BYTES));
  const { parseDocument } = await import("yaml");
  const document = parseDocument(text);
  const [error] = document.errors;
  // The library's message quotes the line, which may hold a password.
  if (error) throw new UserError(`${path} is not valid YAML at line ${error.linePos?.[0].line} (${error.code}).`);
  const values: unknown = document.toJS() ?? {};
  if (!isObject(values))
    throw new UserError(`${path} must hold keys and values, such as "data_dir: /var/lib/acs-trail".`);
  return unsetEmpty(values);
}

/** A key with nothing after it is not set, but must still be a known one. */
function unsetEmpty(values: JsonObject): JsonObject {
  for (const [key, value] of Object.entries(values))
    values[key] = isObject(value) ? unsetEmpty(value) : (value ?? undefined);
  return values;
}
