export const JOB = 'job="$job"';

const by = (labels: string[]) => (labels.length > 0 ? ` by (${labels.join(", ")}) ` : "");
const legendOf = (labels: string[]) => labels.map((label) => `{{${label}}}`).join(" ") || undefined;

/** Every worker reports the same value, so a sum would count it several times. */
export const ledgerWide = (gauge: string, ...labels: string[]) => ({
  promql: `max${by(labels)}(acs_trail_${gauge}{${JOB}})`,
  legend: legendOf(labels),
});

/** Each worker counts its own work. */
export const perSecond = (counter: string, ...labels: string[]) => ({
  promql: `sum${by(labels)}(rate(acs_trail_${counter}{${JOB}}[$__rate_interval]))`,
  legend: legendOf(labels),
});
