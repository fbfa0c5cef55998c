// Requests to the API. The token lasts as long as the browser's tab, and is never part of an address.
const TOKEN = "fairlog.token";

export class ApiError extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
    this.mayPass = status === 0 || status === 429 || status >= 500;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);
export const forgetToken = () => sessionStorage.removeItem(TOKEN);

export function withQuery(path, parameters) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null)));
  return query ? `${path}?${query}` : path;
}

/** `path` is relative, so that a proxy may serve everything under a prefix. */
export async function get(path, signal) {
  const headers = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` } : {};
  const response = await fetch(path, { headers, signal }).catch(() => null);
  if (!response) throw new ApiError(0, "the API does not answer");
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  throw new ApiError(response.ok ? 0 : response.status, body?.detail ?? `no usable answer (HTTP ${response.status})`);
}
