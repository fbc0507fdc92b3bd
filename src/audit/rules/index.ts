import { chainBroken } from "./chain-broken.js";
import type { Rule } from "./rule.js";

export const RULES: Rule[] = [chainBroken];
