// The public API, under the signed-in key.

/** A module that hangs must not hold up the rest of a page. */
const READ_PATIENCE_MS = 6000;

/** A reply that is not a success. `status` is 0 if the server cannot be reached. */
export class Problem extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @typedef {{body?: object, headers?: Record<string, string>, signal?: AbortSignal}} Options */

/** @type {(method: string, url: string, options?: Options) => Promise<any>} */
export async function request(method, url, { body, headers, signal } = {}) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const response = await fetch(url, {
    method,
    signal,
    headers: { "Banyan-Console": "1", ...(isJson && { "Content-Type": "application/json" }), ...headers },
    body: body instanceof Blob ? body : JSON.stringify(body),
  }).catch((error) => {
    if (error.name === "TimeoutError") throw new Problem(504, "No answer came in time.");
    throw new Problem(0, method === "GET" ? "Banyan does not answer." : "No answer came, so the outcome is unknown.");
  });
  if (response.ok) return response.status === 204 ? null : response.text().then((text) => text && JSON.parse(text));
  const problem = await response.json().catch(() => ({}));
  throw new Problem(response.status, problem.detail ?? `Banyan answered ${response.status}.`);
}

/** @type {(method: string, path: string, options?: Options) => Promise<any>} */
export const send = (method, path, options) =>
  request(method, `/console/api/v1${path}`, options).catch((error) => {
    if (error.status === 401) dispatchEvent(new Event("signedout"));
    throw error;
  });

/** @type {(path: string, query?: Record<string, string | number | null>) => Promise<any>} */
export const get = (path, query = {}) =>
  send("GET", path + search(query), { signal: AbortSignal.timeout(READ_PATIENCE_MS) });

/** Null if there is no such thing. @type {(path: string) => Promise<any>} */
export const find = (path) => get(path).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

/** @type {(path: string, body?: object, key?: string) => Promise<any>} */
export const post = (path, body = {}, key = "") =>
  send("POST", path, { body, headers: key ? { "Idempotency-Key": key } : {} });

/** A path whose values are percent-encoded. @type {(parts: TemplateStringsArray, ...values: (string | number)[]) => string} */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** A query string, without what is empty. @type {(query: Record<string, string | number | null>) => string} */
export function search(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** @type {{key: StaffKey | null}} */
export const session = { key: null };

/** Only to spare people a refusal: it is the API that decides. @param {string} module */
export const mayChange = (module) =>
  session.key?.read_only === false && (session.key.modules?.includes(module) ?? true);
