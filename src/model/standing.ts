// A standing finding is about a host's set-up. Each session that shows it keeps it, yet they all make one finding.

const PREFIX = "standing:";

export const standingEpisode = (time: number, host: string): string =>
  `${PREFIX}${new Date(time).toISOString().slice(0, 10)}:${host}`;

export const isStanding = (episode: string): boolean => episode.startsWith(PREFIX);
