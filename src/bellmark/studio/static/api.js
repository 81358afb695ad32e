// Asking the server.

import { h } from "./dom.js";

export async function ask(path, { query = {}, body, signal } = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== "" && value != null);
  const isJson = body !== undefined && !(body instanceof Blob);
  const response = await fetch(`api/${path}?${new URLSearchParams(given)}`, {
    method: body === undefined ? "GET" : "POST",
    headers: isJson ? { "Content-Type": "application/json" } : {},
    body: isJson ? JSON.stringify(body) : body,
    signal,
  }).catch((error) => {
    throw signal?.aborted ? error : new Error("The studio is not answering. Start it again with: bellmark studio");
  });
  if (response.ok) return response;
  const details = await response.json().catch(() => ({}));
  throw Object.assign(new Error(details.error ?? "The studio met a fault of its own. Its terminal says where."), { details });
}

export const get = async (path, query) => (await ask(path, { query })).json();
export const post = async (path, body, query) => (await ask(path, { body, query })).json();

export async function download(path, body, query) {
  const response = await ask(path, { body, query });
  const name = response.headers.get("Content-Disposition").split("filename=")[1];
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Each line of the answer, as soon as it comes.
export async function* lines(path, body, signal) {
  const reader = (await ask(path, { body, signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let text = "", piece; !(piece = await reader.read()).done; ) {
    const whole = (text + piece.value).split("\n");
    text = whole.pop();
    yield* whole.map((line) => JSON.parse(line));
  }
}
