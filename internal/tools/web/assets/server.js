// Requests to pbsgate web. All its paths begin with the secret, as this file's own does.

const base = new URL("..", import.meta.url);
export const secret = base.pathname.slice(1, -1);

// A failure has one of Torque's codes, or one of the last two.
export const codes = { unknownJob: 15001, unauthorized: 15007, noServer: 15036, unreachable: -1, lockedOut: -2 };

export class Failure extends Error {
  constructor({ code, message, detail, hint }) {
    super([detail || message.trim(), hint].filter(Boolean).join(". "));
    this.code = code;
  }
}

export function isOutage(failure) {
  return [codes.noServer, codes.unreachable, codes.lockedOut].includes(failure?.code);
}

export const address = (path) => new URL(path, base);

// withQuery leaves out the parameters that are empty.
export function withQuery(path, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return query ? `${path}?${query}` : path;
}

export const jobPath = (id, part) => `v1/jobs/${encodeURIComponent(id)}/${part}`;
export const historyPath = (id) => `v1/history/${encodeURIComponent(id)}`;

export const bytesOf = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

// The API sends text that is not UTF-8 as {"base64": ...}.
export function parse(json) {
  const readable = (_, value) => (value?.base64 ? new TextDecoder().decode(bytesOf(value.base64)) : value);
  return json.includes('{"base64":') ? JSON.parse(json, readable) : JSON.parse(json);
}

export function unreachable() {
  throw new Failure({ code: codes.unreachable, message: "pbsgate web does not answer" });
}

// open returns a successful response, or throws a Failure.
export async function open(path, options) {
  const response = await fetch(address(path), options).catch(unreachable);
  if (response.ok) return response;
  const body = await response.text().catch(unreachable);
  if (response.status === 401) throw new Failure({ code: codes.lockedOut, message: body });
  const isRefusal = response.headers.get("Content-Type") === "application/json";
  throw new Failure(isRefusal ? parse(body) : { message: `The server answered: ${body}` });
}

export async function get(path, options) {
  const response = await open(path, options);
  return parse(await response.text().catch(unreachable));
}

export function post(path, body) {
  return get(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
}
