import { reasonOf } from "../../model/errors.js";
import type { SentinelSettings } from "../backend-settings.js";
import { hold } from "../http/answers.js";
import { connect, type HttpClient } from "../http/client.js";
import { requiredSecret, type Secret } from "../secrets.js";
import type { Setback } from "../sink.js";
import { sortTokenAnswer } from "./answers.js";

const CLOUDS = {
  public: { authority: "https://login.microsoftonline.com", scope: "https://monitor.azure.com/.default" },
  us_government: { authority: "https://login.microsoftonline.us", scope: "https://monitor.azure.us/.default" },
  china: { authority: "https://login.chinacloudapi.cn", scope: "https://monitor.azure.cn/.default" },
};
const RENEW_AT_SHARE = 0.8;

/** Bearer tokens from Microsoft Entra, by the client credentials grant. */
export class Tokens {
  readonly #secret: Secret;
  readonly #client: HttpClient;
  #current: { token: string; renewAt: number } | undefined;

  constructor(private readonly settings: SentinelSettings) {
    this.#secret = requiredSecret(settings, "client_secret");
    const url = settings.authority_url ?? CLOUDS[settings.cloud].authority;
    // The other TLS settings are about the ingestion endpoint. A private CA is for a proxy in front of both.
    this.#client = connect({ ...settings, url, gzip: false, tls: { ca_file: settings.tls.ca_file } }, () => ({}));
  }

  async get(): Promise<string | Setback> {
    if (this.#current && Date.now() < this.#current.renewAt) return this.#current.token;
    const { tenant_id: tenant, client_id, cloud } = this.settings;
    const form = new URLSearchParams({ grant_type: "client_credentials", client_id, scope: CLOUDS[cloud].scope });
    try {
      form.set("client_secret", this.#secret());
    } catch (error) {
      return hold(reasonOf(error));
    }
    const headers = { "content-type": "application/x-www-form-urlencoded" };
    const path = `/${tenant}/oauth2/v2.0/token`;
    const grant = sortTokenAnswer(await this.#client.request({ method: "POST", path, headers, body: String(form) }));
    if (grant.status !== "granted") return grant;
    this.#current = { token: grant.token, renewAt: Date.now() + grant.lifetimeMs * RENEW_AT_SHARE };
    return grant.token;
  }

  discard(): void {
    this.#current = undefined;
  }

  close(): void {
    this.#client.close();
  }
}
