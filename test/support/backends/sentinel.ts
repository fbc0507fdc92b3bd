// Microsoft Entra's token endpoint and the Logs Ingestion API as documented, with the shipped rule deployed.
import { readFileSync } from "node:fs";
import { type Reply, type Request, serveHttp } from "./http.js";

export const APPLICATION = { tenant_id: "contoso.example", client_id: "trail", rule_id: `dcr-${"0a".repeat(16)}` };
export const CLIENT_SECRET = "sword~fish&co=1";
const MAX_CALL_BYTES = 1_000_000;
const MAX_VALUE_BYTES = 64_000;

const template = JSON.parse(
  readFileSync(new URL("../../../dashboards/sentinel/template.json", import.meta.url), "utf8"),
);
const [STREAM] = Object.keys(template.resources[1].properties.streamDeclarations);
const FITS = {
  string: (value) => typeof value === "string",
  datetime: (value) => /^\d{4}-\d\d-\d\dT[\d:.]+Z$/.test(value),
  int: Number.isInteger,
  boolean: (value) => typeof value === "boolean",
  dynamic: () => true,
};

/** Without a word, Azure drops what the stream does not declare, and cuts long values. */
function stored(row: any) {
  const declared = template.variables.columns.filter(({ name, type }) => name in row && FITS[type](row[name]));
  return Object.fromEntries(
    declared.map(({ name, type }) => {
      const bytes = Buffer.from(type === "dynamic" ? JSON.stringify(row[name]) : String(row[name]));
      return [name, bytes.length > MAX_VALUE_BYTES ? String(bytes.subarray(0, MAX_VALUE_BYTES)) : row[name]];
    }),
  );
}

export async function serveSentinel() {
  const azure = {
    table: [] as any[],
    /** Given in place of the next answers to uploads. Undefined lets a call through. */
    faults: [] as (Reply | undefined)[],
    validTokens: new Set<string>(),
    tokenSeconds: 3599,
    hasRole: true,
  };
  let issued = 0;

  const entra = await serveHttp(({ path, headers, body }) => {
    const form = Object.fromEntries(new URLSearchParams(body));
    const fail = (status: number, error: string, code: number) => ({
      status,
      json: { error, error_codes: [code], error_description: `AADSTS${code}: ${form.client_secret}` },
    });
    if (path !== `/${APPLICATION.tenant_id}/oauth2/v2.0/token`) return fail(400, "invalid_request", 90002);
    if (headers["content-type"] !== "application/x-www-form-urlencoded" || form.grant_type !== "client_credentials") {
      return fail(400, "invalid_request", 900144);
    }
    if (form.client_id !== APPLICATION.client_id) return fail(400, "unauthorized_client", 700016);
    if (form.client_secret !== CLIENT_SECRET) return fail(401, "invalid_client", 7000215);
    if (form.scope !== "https://monitor.azure.com/.default") return fail(400, "invalid_scope", 70011);
    const token = `bearer-swordfish-${issued++}`;
    azure.validTokens.add(`Bearer ${token}`);
    return { status: 200, json: { token_type: "Bearer", expires_in: azure.tokenSeconds, access_token: token } };
  });

  function upload({ path, headers, body }: Request): Reply {
    const fail = (status: number, code: string) => ({
      status,
      json: { error: { code, message: `${headers.authorization} ${body.slice(0, 2000)}` } },
    });
    const fault = azure.faults.shift();
    if (fault) return fault;
    const [, rule, stream] = /^\/dataCollectionRules\/(.+)\/streams\/(.+)\?api-version=2023-01-01$/.exec(path) ?? [];
    if (!azure.validTokens.has(headers.authorization ?? "")) return fail(401, "InvalidToken");
    if (rule !== APPLICATION.rule_id) return fail(404, "NotFound");
    if (!azure.hasRole) return fail(403, "OperationFailed");
    if (stream !== STREAM) return fail(400, "InvalidStream");
    if (headers["content-type"] !== "application/json") return fail(415, "UnsupportedMediaType");
    if (Buffer.byteLength(body) > MAX_CALL_BYTES) return fail(413, "ContentLengthLimitExceeded");
    azure.table.push(...JSON.parse(body).map(stored));
    return { status: 204 };
  }

  return Object.assign(azure, await serveHttp(upload), { entra });
}
