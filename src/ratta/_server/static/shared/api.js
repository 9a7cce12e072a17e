// Requests to the page's own server. Paths are relative, so that a proxy may add a prefix.

const UNREACHABLE = 0;
const PROXY_FAILURES = [502, 504];
const PATIENCE_MILLISECONDS = 10_000;

export const NEEDS_TOKEN = 401;
export const CONFLICT = 409;

/** Options for a request that a working server answers at once. A frozen one accepts it, and never replies. */
export const promptly = () => ({ signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });

export class Refusal extends Error {
  constructor(message, status, details = {}) {
    super(message);
    this.status = status;
    this.details = details;
  }

  get isUnreachable() {
    return this.status === UNREACHABLE;
  }
}

/** Gives the response, or throws a `Refusal`. */
export async function request(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Refusal("the server cannot be reached", UNREACHABLE);
  });
  if (response.ok) return response;
  // A proxy answers for a server that is away, with a number that tells a person nothing.
  if (PROXY_FAILURES.includes(response.status)) throw new Refusal("the server cannot be reached", UNREACHABLE);
  const details = await response.json().catch(() => ({}));
  throw new Refusal(details.error ?? `the server answered ${response.status}`, response.status, details);
}

async function asJson(path, options) {
  const response = await request(path, options);
  return response.json().catch(() => {
    throw new Refusal("the server's answer was cut short", UNREACHABLE);
  });
}

/** `query` is an object, or a list of pairs. */
export const get = (path, query, options) => asJson(query ? `${path}?${new URLSearchParams(query)}` : path, options);

export function post(path, body, options) {
  const headers = { "Content-Type": "application/json" };
  return asJson(path, { method: "POST", headers, body: JSON.stringify(body), ...options });
}
