export const sinkKeys = {};
