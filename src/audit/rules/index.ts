import { chainBroken } from "./chain-broken.js";
import { denyViolated } from "./deny-violated.js";
import { replay } from "./replay.js";
import type { Rule } from "./rule.js";
import { sourceGap } from "./source-gap.js";

export const RULES: Rule[] = [chainBroken, denyViolated, replay, sourceGap];
