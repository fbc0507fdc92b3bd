import { asObject } from "../../acs/json.js";
import {
  faultName,
  HTTP_TOO_LARGE,
  type HttpAnswer,
  hold,
  isPassing,
  isSuccess,
  jsonBody,
  sortByStatus,
  sortNoResponse,
  statusLine,
  TOO_LARGE_REASON,
} from "../http/answers.js";
import type { SendResult, Setback } from "../sink.js";

const NO_CONTENT = 204;
const AZURE_CODE = /^([A-Z][a-z]+)+$/;
const OAUTH_CODE = /^(invalid|unauthorized|unsupported|temporarily|interaction)_[a-z_]+$/;
const ADVICE: Record<number, string> = {
  400: "check stream, and that the rule declares it",
  401: "the token was refused: check cloud and tenant_id",
  403: "give the application the role Monitoring Metrics Publisher on the rule",
  404: "check url and rule_id",
};

/** The API takes a call whole or not at all, and blames no row. So only size can set an event aside. */
export function sortUpload(answer: HttpAnswer): SendResult {
  if (answer.kind === "error") return sortNoResponse(answer);
  const { status } = answer;
  if (status === NO_CONTENT) return { status: "delivered" };
  if (status === HTTP_TOO_LARGE) return { status: "refused", reason: TOO_LARGE_REASON };
  const advice = ADVICE[status];
  if (advice === undefined) return sortByStatus(answer, "the Logs Ingestion API");
  return hold(`${statusLine(status, faultName(asObject(jsonBody(answer).error).code, AZURE_CODE))}: ${advice}`);
}

export interface Grant {
  status: "granted";
  token: string;
  lifetimeMs: number;
}

export function sortTokenAnswer(answer: HttpAnswer): Grant | Setback {
  const fromEntra = (setback: Setback) => ({ ...setback, reason: `No token from Microsoft Entra: ${setback.reason}` });
  if (answer.kind === "error") return fromEntra(sortNoResponse(answer));
  const { access_token: token, expires_in: seconds, error, error_codes: codes } = jsonBody(answer);
  if (isSuccess(answer.status) && typeof token === "string" && token !== "") {
    return { status: "granted", token, lifetimeMs: (Number(seconds) || 0) * 1000 };
  }
  const name = faultName(error, OAUTH_CODE);
  if (name === undefined || isPassing(answer.status)) return fromEntra(sortByStatus(answer, "a token endpoint"));
  const code = Array.isArray(codes) && typeof codes[0] === "number" ? ` (AADSTS${codes[0]})` : "";
  return fromEntra(hold(`${statusLine(answer.status, name)}${code}: check tenant_id, client_id and the client secret`));
}
