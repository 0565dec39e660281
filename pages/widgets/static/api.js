const PATIENCE_MS = 30_000;

export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// Half an emoji, as a paste can hold, would have the server refuse the whole body.
const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);

export async function request(method, path, body) {
  return send(path, { method, body: JSON.stringify(body, wellFormed), signal: AbortSignal.timeout(PATIENCE_MS) });
}

// It waits as long as the file takes.
export async function sendFile(path, file, signal) {
  const headers = { "Polypdesk-Path": encodeURIComponent(file.name.toWellFormed()) };
  return (await send(path, { method: "POST", body: file, headers, signal })).json();
}

async function send(path, options) {
  const response = await fetch(`/api${path}`, options);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: "The server failed." }));
  throw new Refused(response.status, error);
}

export const get = async (path) => (await request("GET", path)).json();
export const post = async (path, body) => (await request("POST", path, body)).json();

export function describe(error) {
  return error instanceof Refused ? error.message : "The server does not answer.";
}

export function signInAgain() {
  location.assign(`/signin?next=${encodeURIComponent(location.pathname + location.search)}`);
}
