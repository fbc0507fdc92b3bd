import { unescape as percentDecode } from "node:querystring";
import { UserError } from "../model/errors.js";

// The standard OTEL_* variables. Loads no exporter, so any command can ask.

export type Environment = Record<string, string | undefined>;

const PROTOCOLS = ["grpc", "http/protobuf", "http/json"] as const;
export type Protocol = (typeof PROTOCOLS)[number];

export const TRACES_PATH = "/v1/traces";
const HTTP_PORT = "4318";

/** An exporter variable that is set. The form for traces wins over the general one. */
export function exporterVariable(env: Environment, suffix: string): { name: string; value: string } | undefined {
  for (const name of [`OTEL_EXPORTER_OTLP_TRACES_${suffix}`, `OTEL_EXPORTER_OTLP_${suffix}`]) {
    const value = env[name]?.trim();
    if (value) return { name, value };
  }
  return undefined;
}

export function otlpEnabled(env: Environment): boolean {
  if (env.OTEL_SDK_DISABLED?.trim().toLowerCase() === "true") return false;
  const exporters = env.OTEL_TRACES_EXPORTER?.trim().toLowerCase();
  if (exporters) return exporters.split(/\s*,\s*/).includes("otlp");
  return exporterVariable(env, "ENDPOINT") !== undefined;
}

export function otlpResource(env: Environment): Record<string, string> {
  const resource = Object.fromEntries(keyValuePairs(env.OTEL_RESOURCE_ATTRIBUTES));
  return { ...resource, "service.name": env.OTEL_SERVICE_NAME?.trim() || resource["service.name"] || "acs-trail" };
}

/** Reads `key=value,key=value`, with percent escapes. */
export const keyValuePairs = (list = ""): [string, string][] =>
  list.split(",").flatMap((pair): [string, string][] => {
    const equals = pair.indexOf("=");
    const key = pair.slice(0, Math.max(equals, 0)).trim();
    return key === "" ? [] : [[percentDecode(key), percentDecode(pair.slice(equals + 1).trim())]];
  });

/** Where spans go. With no `url`, the exporter takes the variables as they are, or its default. */
export function otlpTarget(env: Environment): { protocol: Protocol; url?: string } {
  const chosen = chosenProtocol(env);
  const endpoint = exporterVariable(env, "ENDPOINT");
  if (endpoint === undefined) return { protocol: chosen ?? "grpc" };

  const hasScheme = endpoint.value.includes("://");
  const url = URL.parse(hasScheme ? endpoint.value : `https://${endpoint.value}`);
  const hasTracesPath = url?.pathname.endsWith(TRACES_PATH);
  const protocol = chosen ?? usualProtocol(url);
  const isWeb = url?.protocol === "http:" || url?.protocol === "https:";
  if (!(protocol === "grpc" ? isWeb || url?.protocol === "unix:" : isWeb && hasScheme)) {
    // The value is not repeated: it can hold a password.
    const example = `http://localhost:${protocol === "grpc" ? 4317 : HTTP_PORT}`;
    throw new UserError(`${endpoint.name} is not a valid endpoint: expected a URL such as ${example}`);
  }
  // The exporter would append the path to the general variable a second time.
  return { protocol, url: hasTracesPath ? endpoint.value : undefined };
}

export const usualProtocol = (url: URL | null): Protocol =>
  url?.port === HTTP_PORT || url?.pathname.endsWith(TRACES_PATH) ? "http/protobuf" : "grpc";

function chosenProtocol(env: Environment): Protocol | undefined {
  const variable = exporterVariable(env, "PROTOCOL");
  if (variable === undefined) return undefined;
  const protocol = PROTOCOLS.find((known) => known === variable.value.toLowerCase());
  if (protocol === undefined) throw new UserError(`${variable.name} must be one of ${PROTOCOLS.join(", ")}`);
  return protocol;
}
