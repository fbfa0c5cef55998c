// Requests to the API. The token lasts as long as the browser's tab, and is never part of an address.
const TOKEN = "fairlog.token";
const IS_ISSUED = "fairlog.issued";

export class ApiError extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
    this.mayPass = status === 0 || status === 429 || status >= 500;
  }
}

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const isIssuedToken = () => sessionStorage.getItem(IS_ISSUED) === "true";
export const forgetToken = () => [TOKEN, IS_ISSUED].forEach((key) => sessionStorage.removeItem(key));

/** An issued token is one that the OIDC issuer can replace. */
export function keepToken(token, isIssued = false) {
  sessionStorage.setItem(TOKEN, token);
  sessionStorage.setItem(IS_ISSUED, isIssued);
}

export function withQuery(path, parameters) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null)));
  return query ? `${path}?${query}` : path;
}

export const poolPath = (pool, path) => `v1/pools/${encodeURIComponent(pool)}/${path}`;
export const get = (path, signal) => request(path, { signal });
export const post = (path, body, { signal, headers } = {}) =>
  request(path, { method: "POST", body: JSON.stringify(body), signal, headers: { "Content-Type": "application/json", ...headers } });

/** `path` is relative, so that a proxy may serve everything under a prefix. */
async function request(path, options) {
  const headers = { ...options.headers, ...(hasToken() && { Authorization: `Bearer ${sessionStorage.getItem(TOKEN)}` }) };
  const response = await fetch(path, { ...options, headers }).catch(() => null);
  if (!response) throw new ApiError(0, "the API does not answer");
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  throw new ApiError(response.ok ? 0 : response.status, body?.detail ?? `no usable answer (HTTP ${response.status})`);
}
