// Calls to the server. The sign-in cookie is accepted only together with the console's own header.

export class Failure extends Error {
  /** `status` is 0 when the server could not be reached. */
  constructor(status, message, type = "") {
    super(message);
    this.status = status;
    this.type = type;
  }
}

/** path`/v1/tickets/${id}` escapes each value. */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

/** Keeps the digits of a whole number that is too long for JavaScript, such as an order's id. */
export const parseJson = (text) => JSON.parse(text, (_, value, { source } = {}) =>
  typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? JSON.rawJSON(source) : value);

async function send(method, url, body, { signal, token, headers = {} } = {}) {
  headers = { ...headers, ...(token ? { Authorization: `Bearer ${token}` } : { "X-Playcall-Console": "1" }) };
  if (body !== undefined) headers["Content-Type"] = "application/json";
  let response;
  try {
    response = await fetch(url, { method, headers, signal, body: JSON.stringify(body) });
  } catch (error) {
    throw signal?.aborted ? error : new Failure(0, "The server cannot be reached.");
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Failure(response.status, error?.message ?? `The server answered ${response.status}.`, error?.type);
}

/** The JSON answer, or null. Options: `signal`, and `token` for a customer's. */
export async function call(method, url, body, options) {
  const text = await (await send(method, url, body, options)).text();
  return text ? parseJson(text) : null;
}

export const download = async (url) => (await send("GET", url)).blob();

/** Server-sent events, as {event, data, id}. An `error` event is thrown. */
export async function* events(method, url, body, options) {
  const reader = (await send(method, url, body, options)).body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  try {
    for (;;) {
      const { value, done } = await reader.read().catch((error) => {
        throw options?.signal?.aborted ? error : new Failure(0, "The connection was lost.");
      });
      if (done) return;
      const blocks = (unread + value).split("\n\n");
      unread = blocks.pop();
      for (const block of blocks) {
        const found = parse(block);
        if (found?.event === "error") throw new Failure(500, found.data.error.message, found.data.error.type);
        if (found) yield found;
      }
    }
  } finally {
    reader.cancel().catch(() => {});
  }
}

function parse(block) {
  const lines = block.split("\n");
  const values = (name) => lines.filter((line) => line.startsWith(`${name}: `)).map((line) => line.slice(name.length + 2));
  const data = values("data").join("\n");
  return data ? { event: values("event")[0] ?? "message", id: values("id")[0], data: parseJson(data) } : null;
}

/**
 * Keep a GET stream open until its `end` event or `signal`, resuming from the last id.
 * `onState` gets "live" and "reconnecting". A refusal (4xx) is thrown.
 */
export async function follow(url, onEvent, { onState = () => {}, ...options } = {}) {
  for (let last, pause = 250; !options.signal?.aborted; pause = Math.min(pause * 2, 5000)) {
    const settled = setTimeout(() => onState("live"), 1000);
    try {
      const headers = last ? { "Last-Event-ID": last } : {};
      for await (const found of events("GET", url, undefined, { ...options, headers })) {
        [last, pause] = [found.id ?? last, 250];
        onState("live");
        await onEvent(found);
        if (found.event === "end") return;
      }
    } catch (error) {
      if (options.signal?.aborted) return;
      if (!(error instanceof Failure) || (error.status >= 400 && error.status < 500 && error.status !== 429)) throw error;
    } finally {
      clearTimeout(settled);
    }
    onState("reconnecting");
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
