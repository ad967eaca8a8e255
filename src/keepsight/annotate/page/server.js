// Requests to the server. Each failure is an error whose message says what to do.

const GONE = "Keepsight does not answer. Run the command again, and open the new address.";
const REPLACED = "Keepsight was started again. Open the new address that it printed.";

async function request(path, options) {
  const response = await fetch(path, options).catch(() => null);
  if (response?.ok) return response;
  if (!response || response.status === 403) throw new Error(response ? REPLACED : GONE);
  const answer = await response.json().catch(() => null);
  throw new Error(answer?.error ?? "Keepsight failed at this. Its terminal says why.");
}

/** The answer to a GET or, with a body, a POST. */
export async function ask(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  return (await request(path, body && { ...post, body: JSON.stringify(body) })).json();
}

/** An ImageBitmap, or null if the server has none. */
export async function fetchPicture(path) {
  const response = await request(path);
  return response.status === 204 ? null : createImageBitmap(await response.blob());
}
