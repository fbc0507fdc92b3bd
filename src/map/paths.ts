import { isObject } from "../acs/json.js";

export type Reader = (root: unknown) => unknown;

/**
 * A reader for a source path of the mapping tables. `a.b` is a member. `a[].b` and `a{}.b` give a list with one entry
 * for each item of the list, or each member of the object, at `a`. Anything of the wrong type reads as undefined.
 */
export function compilePath(path: string): Reader {
  return path.split(/\.|(?=\[\]|\{\})/).reduceRight<Reader>(
    (rest, segment) => {
      if (segment === "[]") return (value) => (Array.isArray(value) ? value.map(rest) : undefined);
      if (segment === "{}") return (value) => (isObject(value) ? Object.values(value).map(rest) : undefined);
      return (value) => (isObject(value) ? rest(value[segment]) : undefined);
    },
    (value) => value,
  );
}
