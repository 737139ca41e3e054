// Calls to the server. Addresses are relative, so each carries the page's token.

const GONE = "`ssst label` has stopped. Start it again, and open the address that it prints.";

/** Gives the answer's JSON, or throws an error with a `status` and a message for people. */
export async function call(method, path, body) {
  const response = await fetch(path, {method, body: JSON.stringify(body)}).catch(() => null);
  if (response?.ok) return response.json();
  const message = response && response.status !== 403 ? await response.text() : GONE;
  throw Object.assign(new Error(message), {status: response?.status});
}

export const pause = seconds => new Promise(resolve => setTimeout(resolve, 1000 * seconds));
