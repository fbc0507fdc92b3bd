import type { Random } from "./random.js";

const words = (text: string) => text.trim().split(/\s+/);

const LINKS = words(`the the the the of of to to and and a a in in is that for it on with as was this be by not are
  from at or but if when which should has can will after before because each only than then its their our so into`);

const NOUNS = words(`request service file error customer order account test build release branch change review report
  invoice payment ticket query table index column cache queue worker timeout retry token session config schema record
  message response handler module function value result budget forecast contract renewal shipment warehouse refund
  balance region cluster node replica backup snapshot migration rollout alert metric threshold latency capacity owner
  policy limit quota certificate gateway route header cursor batch partition offset summary draft quarter supplier
  discount catalog subscription dependency version package warning failure incident window schedule deadline estimate
  document section paragraph figure source citation dataset sample average variance outlier trend segment audience
  campaign channel template locale currency ledger receipt address parcel carrier inventory margin workflow approval`);

const VERBS = words(`check update return read write create remove find compare send load parse fetch merge deploy
  restart verify list explain summarize measure reduce increase replace rename validate resolve reject schedule export
  import collect filter sort group count notify attach confirm cancel restore archive inspect prepare apply track`);

const QUALIFIERS = words(`new old last first next current previous failing missing slow stale empty duplicate pending
  open closed monthly weekly internal external shared default optional required recent unexpected partial several
  still already again usually never probably roughly exactly likely larger smaller earlier later second remaining
  upstream regional manual automatic temporary stable naïve déjà-vu ≈ → 東京 ✅`);

/** Early words are far more common than late ones, as in any language. */
const common = (random: Random, list: string[]) => list[Math.floor(random.fraction() ** 2 * list.length)] as string;
const capitalized = (word: string) => word.charAt(0).toUpperCase() + word.slice(1);

export const noun = (random: Random): string => common(random, NOUNS);
const verb = (random: Random) => common(random, VERBS);
const identifier = (random: Random) => noun(random) + capitalized(noun(random));

export const sourcePath = (random: Random): string => `src/${noun(random)}/${verb(random)}-${noun(random)}.ts`;

function word(random: Random): string {
  const kind = random.fraction();
  if (kind < 0.42) return random.pick(LINKS);
  if (kind < 0.72) return kind < 0.48 ? `${noun(random)}s` : noun(random);
  if (kind < 0.86) return verb(random);
  return kind < 0.98 ? common(random, QUALIFIERS) : String(random.skewed(2, 50_000));
}

export function sentence(random: Random): string {
  let text = capitalized(verb(random));
  for (let left = random.integer(5, 16); left > 0; left--) text += ` ${word(random)}`;
  return `${text}.`;
}

const CODE_LINES: ((random: Random) => string)[] = [
  (r) => `  const ${identifier(r)} = await ${noun(r)}.${verb(r)}(${identifier(r)});`,
  (r) => `  if (${noun(r)}.${identifier(r)} === undefined) throw new Error("missing ${noun(r)}");`,
  (r) => `  for (const ${noun(r)} of ${noun(r)}s) {\n    ${verb(r)}(${identifier(r)}, ${r.integer(0, 500)});\n  }`,
  (r) => `  // ${sentence(r)}`,
  (r) => `  return { ${noun(r)}, ${identifier(r)}: ${noun(r)}.length };\n}\n`,
  (r) => `export async function ${verb(r)}${capitalized(noun(r))}(${noun(r)}: ${capitalized(identifier(r))}) {`,
];

const logLine = (random: Random) =>
  `${random.pick(["INFO", "INFO", "WARN", "DEBUG"])} ${sourcePath(random)}:${random.integer(1, 400)} ` +
  `${verb(random)} ${noun(random)} id=${random.hex(4)} took=${random.skewed(1, 900)}ms`;

/** Writes whole pieces until the text has at least `length` characters. */
export type Writer = (random: Random, length: number) => string;

const repeating =
  (piece: (random: Random) => string, separator: string): Writer =>
  (random, length) => {
    let text = piece(random);
    while (text.length < length) text += separator + piece(random);
    return text;
  };

export const prose = repeating(sentence, " ");
export const code = repeating((random) => random.pick(CODE_LINES)(random), "\n");
export const logs = repeating(logLine, "\n");
