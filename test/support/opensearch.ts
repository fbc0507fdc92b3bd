/** Calls the server's REST API, and throws unless it succeeds. */
export async function callOpenSearch(url: string, method: string, path: string, body?: object): Promise<any> {
  const headers = { "content-type": "application/json" };
  const response = await fetch(url + path, { method, headers, body: body && JSON.stringify(body) });
  if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
  return response.json();
}

/** Of all documents written so far, those that match. */
export async function countDocuments(url: string, indices: string, query: object = { match_all: {} }): Promise<number> {
  await callOpenSearch(url, "POST", `/${indices}/_refresh`);
  const { count, _shards } = await callOpenSearch(url, "POST", `/${indices}/_count`, { query });
  if (_shards.successful !== _shards.total) throw new Error(`Some shards of ${indices} did not answer.`);
  return count;
}
