export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const day = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });
const share = new Intl.NumberFormat("en", { style: "percent", maximumSignificantDigits: 3 });

export const count = (value: number): string => whole.format(value);
export const compact = (value: number): string => short.format(value);
export const percent = (fraction: number): string => share.format(fraction);
export const plural = (value: number, noun: string): string => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

type Instant = number | string;
const iso = (time: Instant) => new Date(time).toISOString();

// All in UTC.
export const dateTime = (time: Instant): string => iso(time).slice(0, 19).replace("T", " ");
export const exactTime = (time: Instant): string => iso(time).slice(0, 23).replace("T", " ");
export const clock = (time: Instant): string => iso(time).slice(11, 19);
export const dayOfMonth = (time: number): string => day.format(time);

export function duration(ms: number): string {
  if (ms < SECOND) return `${Math.round(ms)} ms`;
  if (ms < MINUTE) return `${Number((ms / SECOND).toFixed(ms < 10 * SECOND ? 2 : 1))} s`;
  if (ms < HOUR) return inTwoUnits(ms, MINUTE, "min", SECOND, "s");
  if (ms < DAY) return inTwoUnits(ms, HOUR, "h", MINUTE, "min");
  return inTwoUnits(ms, DAY, "d", HOUR, "h");
}

function inTwoUnits(ms: number, large: number, largeName: string, small: number, smallName: string): string {
  const rest = Math.floor((ms % large) / small);
  return `${Math.floor(ms / large)} ${largeName}${rest > 0 ? ` ${rest} ${smallName}` : ""}`;
}

export const between = (from: Instant, to: Instant): string =>
  duration(new Date(to).getTime() - new Date(from).getTime());

/** By the browser's clock, in the largest whole unit. */
export function ago(time: string): string {
  const age = Date.now() - Date.parse(time);
  const unit = [DAY, HOUR, MINUTE, SECOND].find((length) => age >= length);
  return unit ? `${duration(age - (age % unit))} ago` : "just now";
}

export const bytes = (size: number): string =>
  size < 1000 ? `${count(size)} B` : size < 1e6 ? `${(size / 1e3).toFixed(1)} KB` : `${(size / 1e6).toFixed(1)} MB`;

/** `signature_invalid` as "Signature invalid". For our own codes, never for an agent's text. */
export const inWords = (code: string): string => code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");

const DEEPEST_INDENT = 16;

/** Adds only white space, and needs no valid JSON. Parsing would round large numbers, and fail on a text cut short. */
export function indentJson(json: string): string {
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.max(0, Math.min(depth, DEEPEST_INDENT)))}`;
  return json.replace(/"(?:[^"\\]+|\\.?)*"?|\{\}|\[\]|[{}[\],:]/gs, (token) => {
    if (token === "{" || token === "[") depth++;
    else if (token === "}" || token === "]") depth--;
    if (token === "{" || token === "[" || token === ",") return token + newLine();
    if (token === "}" || token === "]") return newLine() + token;
    return token === ":" ? ": " : token;
  });
}
