import { Ajv2020 } from "ajv/dist/2020.js";

export type Parameters = Record<string, string | number | boolean>;

export const addressOf = (url: string, path: string, parameters: Parameters = {}) =>
  `${url}/v1/${path}?${new URLSearchParams(parameters as Record<string, string>)}`;

export const bearing = (token: string) => ({ headers: { authorization: `Bearer ${token}` } });

/** A client that holds every answer against the server's own OpenAPI document. */
export async function apiClient(url: string, usualToken: string) {
  const document: any = await (await fetch(addressOf(url, "openapi.json"), bearing(usualToken))).json();
  const ajv = new Ajv2020({ strict: false, validateFormats: false });

  async function ask(path: string, parameters: Parameters = {}, token = usualToken) {
    const response = await fetch(addressOf(url, path, parameters), bearing(token));
    const { status, headers } = response;
    const [text, type] = [await response.text(), headers.get("content-type")!.split(";")[0]!];
    const { responses } = document.paths[`/v1/${path}`].get;
    const { schema } = (status === 200 ? responses[200] : responses.default).content[type];
    const body = type === "application/json" ? JSON.parse(text) : text;
    if (!ajv.validate(schema, body))
      throw new Error(`/v1/${path} departs from its schema: ${JSON.stringify(ajv.errors)}`);
    return { status, headers, text, body };
  }

  async function get(path: string, parameters: Parameters = {}, token = usualToken) {
    const { status, body, text } = await ask(path, parameters, token);
    if (status !== 200) throw new Error(`/v1/${path} gave ${status}: ${text}`);
    return body;
  }

  async function allPages(path: string, parameters: Parameters) {
    const items = [];
    for (let cursor = {}; ; ) {
      const page = await get(path, { ...parameters, ...cursor });
      items.push(...page.items);
      if (page.next === null) return items;
      cursor = { cursor: page.next };
    }
  }

  return { document, ask, get, allPages };
}
