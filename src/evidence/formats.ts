/** A reason to refuse `given`, if it is a later version of the format `known`, such as `acs-trail-bundle/1`. */
export function newerFormat(given: unknown, known: string): string | undefined {
  const [name, version] = known.split("/");
  const [, givenName, givenVersion] = /^([a-z-]+)\/(\d{1,6})$/.exec(typeof given === "string" ? given : "") ?? [];
  if (givenName !== name || Number(givenVersion) <= Number(version)) return undefined;
  return `the format ${given} is newer than ${known}, which this acs-trail reads. Upgrade acs-trail`;
}
