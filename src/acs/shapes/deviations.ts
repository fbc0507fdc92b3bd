import type { JsonObject } from "../json.js";
import { HELLO } from "../protocol.js";
import { contextEntry, decisionResponse, helloResponse, request } from "./envelopes.js";
import type { Notes } from "./shape.js";

/** Notes quote no value and no key that the sender chose, so they are safe to export. */
const under = (root: string, notes: Notes): string[] =>
  notes === undefined ? [] : [...new Set(notes)].map((note) => root + note);

/** Where a request and its payload depart from ACS, such as "request.params.payload.tool.name: required". */
export const requestDeviations = (envelope: JsonObject): string[] => under("request", request(envelope));

/** `method` is that of the request, since a response does not say whether it answers a handshake. */
export const responseDeviations = (envelope: JsonObject, method: string): string[] =>
  under("response", (method === HELLO ? helloResponse : decisionResponse)(envelope));

export const entryDeviations = (entry: JsonObject): string[] => under("entry", contextEntry(entry));
