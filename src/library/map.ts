import { Conversion, ocsfTarget, otlpTarget, type Target } from "../app/convert.js";
import { UserError } from "../model/errors.js";
import { otlpResource } from "../sinks/otlp-settings.js";
import { checkingFrom, rawsOf } from "./inputs.js";
import type { MapOptions, OcsfEvent, OcsfOptions, OtlpOptions, OtlpRequest, Records, Unreadable } from "./types.js";

/** The OCSF events of these records, as `acs-trail convert --to ocsf` gives them: with no prompts or arguments. */
export async function* toOcsf(records: Records, options: OcsfOptions = {}): AsyncGenerator<OcsfEvent, void> {
  const { allowClass = 6002 } = options;
  if (allowClass !== 6002 && allowClass !== 2004) throw new UserError("allowClass must be 6002 or 2004.");
  yield* convert<OcsfEvent>(records, ocsfTarget({ allowClass }), options);
}

/** The spans of these records in OTLP/JSON export requests, as `acs-trail convert --to otlp` gives them. */
export const toOtlp = (records: Records, options: OtlpOptions = {}): AsyncGenerator<OtlpRequest, void> =>
  convert(records, otlpTarget({ ...otlpResource({}), ...options.resource }), options);

async function* convert<Output>(records: Records, target: Target, options: MapOptions): AsyncGenerator<Output, void> {
  let first: Unreadable | undefined;
  const conversion = new Conversion(target, checkingFrom(options), ({ line }, problem) => {
    if (options.onUnreadable) options.onUnreadable({ line, ...problem });
    else first ??= { line, ...problem };
  });
  for await (const lines of conversion.lines(rawsOf(records))) for (const line of lines) yield JSON.parse(line);
  if (first) throw new UserError(`Record ${first.line} could not be read, and is left out: ${first.reason}`);
}
