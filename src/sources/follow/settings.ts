export const shipKeys = {};
