// Masks credentials in free text. To keep the time linear, every pattern either bounds its repetition or consumes
// what it has scanned.

export const MASK = "[REDACTED]";

const regex = (flags: string, ...parts: (RegExp | string)[]) =>
  new RegExp(parts.map((part) => (typeof part === "string" ? part : `(?:${part.source})`)).join(""), `g${flags}`);
const anyOf = (...choices: RegExp[]) => new RegExp(choices.map((choice) => choice.source).join("|"));

/** How the name of a secret ends: `DB_PASSWORD`, `x-api-key`, `clientSecret`. */
const SECRET_NAME = anyOf(
  /pass(?:word|wd|phrase|code)|pwd|(?<![a-z])pass(?=["'=])|_pass|secret|token|credentials?/,
  /(?:api|access|secret|private|account|auth|signing|encryption|master|license|subscription)[ _-]?key/,
);
const HEADER_NAME = /authorization|cookie/;
const QUERY_NAME = /key|sig|signature|code|auth|jwt|session|sid|session_?id|ticket/;
const ASSIGNS = /\\{0,3}["']?[ \t]{0,16}(?:=>|:=|={1,3}|:)\s{0,16}/;
const FLAG = regex("", /(?<![\w-])--?[\w-]{0,40}?/, SECRET_NAME, /[ \t]{1,16}/);
/** Up to the closing quote, or to the end if there is none. JSON inside a string has its quotes escaped. */
const QUOTED = /"[\s\S]*?(?:(?<!\\)"|$)|'[\s\S]*?(?:(?<!\\)'|$)|\\{1,3}"[\s\S]*?(?:\\"|$)/;
const UNQUOTED = /(?!\[?\\{0,3}["']?\[REDACTED\])[^\s"]*[^\s"'`\\,;.)\]}]/;
const BEARER_TOKEN = /[\w.~+/=%-]*[\w=]/;
const SCHEME = /bearer|basic|token|negotiate|ntlm|splunk|api-?key|bot|ssws|sharedkey/;

/** Words with which a sentence goes on after "token:", "--password" or "bearer". */
const PROSE = new Set(
  `a access an and any are argument at auth authentication authorization be but by can cannot credential
  credentials denied detected do does empty expired false flag for found from has have header if in invalid is it
  its jwt may missing must never no none not null of on option or please present redacted required revoked scheme
  see should that the their there these they this to token tokens true unknown use user value was we were when
  which will with you your`.split(/\s+/),
);
const WORD = /^(?:[A-Za-z][a-z]{0,15}(?:[-/][a-z]{1,15}){0,3}|[A-Z]{1,6})[.:!?]?$/;

interface Rule {
  /** Group 1 is kept and group 2 is masked. */
  pattern: RegExp;
  isSecret?: (value: string, before: string) => boolean;
}

const rule = (flags: string, before: (RegExp | string)[], secret: RegExp, isSecret?: Rule["isSecret"]): Rule => ({
  pattern: regex(flags, "(", ...before, ")(", secret, ")"),
  isSecret,
});

const isNotWord = (value: string) => !WORD.test(value);
const isNotProse = (value: string, before: string) => !/\s$/.test(before) || !PROSE.has(value.toLowerCase());
const isUserAndPassword = (value: string) => /^[ -9;-~]+:[ -~]*$/.test(Buffer.from(value, "base64").toString("latin1"));

const KNOWN_KEY = anyOf(
  /(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}/,
  /(?:gh[pousr]_|github_pat_|glpat-|sk-|gsk_|xai-|AIza|ya29\.|GOCSPX-|pypi-Ag|hv[sb]\.|dop_v1_|shp(?:at|ss)_)[\w-]{16}/,
  /(?:xox[a-z]-|xapp-|[sr]k_(?:live|test)_|whsec_)[\w-]{8}/,
  /(?:npm|hf)_[A-Za-z0-9]{30}|SG\.[\w-]{16,32}\./,
);

// The order matters: a rule that knows where its value ends comes before one that has to guess.
const RULES: Rule[] = [
  rule("", [], /-----BEGIN [A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)?-----[\s\S]*?(?:-----END [A-Z0-9 ]{0,48}-----|$)/),
  rule("", [/:\/\//], /[^\s/?#"]+(?=@)|[^\s/:@[]{0,128}:(?!\d{1,5}[/?#])[^\s@"]{1,256}(?=@)/),
  rule("", [/hooks\.slack\.com\/[a-z]{1,16}\/|discord(?:app)?\.com\/api\/webhooks\//], /[\w/-]+/),
  rule("i", [/[?&#](?:amp;)?(?:[\w.-]{0,40}[_.-])?/, anyOf(QUERY_NAME, SECRET_NAME), "="], /[^\s&#"']+/),
  rule("i", [anyOf(regex("", anyOf(SECRET_NAME, HEADER_NAME), ASSIGNS), FLAG), /\[?/], QUOTED),
  rule("i", [/authorization/, ASSIGNS], /(?:digest|oauth|aws4-[\w-]{1,32}) [^\r\n]+/),
  rule("i", [/cookie/, ASSIGNS], /[\w.-]{1,64}=[^\r\n"']+/),
  rule("i", [anyOf(/authorization/, SECRET_NAME), ASSIGNS, SCHEME, /[ \t]{1,16}/], UNQUOTED),
  rule("i", [/authorization/, ASSIGNS, /[a-z-]{1,32} /], UNQUOTED, isNotWord),
  rule("i", [/authorization/, ASSIGNS], UNQUOTED, isNotWord),
  rule("i", [/\bbearer token /], BEARER_TOKEN, isNotWord),
  rule("i", [/\bbearer(?:[ \t]{1,16}|%20)["']?/], BEARER_TOKEN, isNotProse),
  rule("i", [/\bbasic[ \t]{1,16}/], /[a-z0-9+/]{4}[a-z0-9+/]*={0,2}/, isUserAndPassword),
  rule("i", [SECRET_NAME, ASSIGNS], UNQUOTED, isNotProse),
  rule("", [/[A-Z0-9]_KEY=/], anyOf(QUOTED, UNQUOTED)),
  rule("i", [FLAG, "(?!-)"], UNQUOTED, isNotProse),
  rule("i", [/pass(?:word|phrase) (?:is |was )?/], anyOf(QUOTED, UNQUOTED), (value) => /^["']|\d/.test(value)),
  rule("", [/(?<!\S)(?:-u ?|--(?:proxy-)?user[ =])["']?[^\s:]{1,128}:(?!\/\/)/], UNQUOTED),
  rule("", [/\b(?:mysql\w{0,8} (?:[^\n]{0,128}? )?-p|sshpass -p ?)/], anyOf(QUOTED, UNQUOTED)),
  rule("", [/(?<![\w-])|%3D|%20/], /eyJ[\w-]+\.[\w-]*\.[\w-]*(?:\.[\w-]+){0,2}/),
  rule("", [/(?<![A-Za-z0-9])|%3D|%20|\\n/], regex("", KNOWN_KEY, /[\w-]*(?:\.[\w-]+){0,2}/)),
];

/** Most text holds no credential, and one scan tells. Every rule needs one of these. */
const SUSPECT = regex(
  "i",
  anyOf(/pass|pwd|secret|token|credential|key|authorization|cookie|bearer|basic|hooks|mysql|eyJ|-u|[@=]/, KNOWN_KEY),
);

const WHOLE_NAME = regex("i", /^[\w .-]{0,64}?/, anyOf(SECRET_NAME, HEADER_NAME, /(?<![a-z])(?:pass|auth)|_key/), "$");

/** Whether a member, a header or a flag of this name holds a credential. */
export const isSecretName = (name: string): boolean => name.search(WHOLE_NAME) === 0;

export function mask(text: string): string {
  if (text.search(SUSPECT) < 0) return text;
  let masked = text;
  for (const { pattern, isSecret } of RULES) {
    masked = masked.replace(pattern, (whole, before: string, value: string) =>
      isSecret === undefined || isSecret(value, before) ? before + keepingQuotes(value) : whole,
    );
  }
  return masked;
}

function keepingQuotes(value: string): string {
  const quote = /^\\{0,3}["']/.exec(value)?.[0] ?? "";
  return quote + MASK + quote;
}
