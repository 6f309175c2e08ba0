// What a person has typed outlasts a reload and a lost connection. It is kept in the tab, and is lost when the tab closes.

import { h, newId } from "./dom.js";
import { serial } from "./live.js";
import { Failure, parseJson } from "./net.js";

/** A browser may refuse storage to an embedded page, which then only loses its drafts. */
export const kept = {
  get(key) {
    try {
      return parseJson(sessionStorage.getItem(key));
    } catch {
      return null;
    }
  },
  set(key, value) {
    try {
      sessionStorage.removeItem(key);
      if (value) sessionStorage.setItem(key, JSON.stringify(value));
    } catch {}
  },
};

/** A text box that keeps its text under `key`. Change the text with `write`. */
export function draftBox(key, attributes = {}) {
  const box = h("textarea", { dir: "auto", ...attributes, value: kept.get(key) ?? "" });
  box.addEventListener("input", () => kept.set(key, box.value));
  return box;
}

export function write(box, text) {
  box.value = text;
  box.dispatchEvent(new Event("input"));
}

/** Two texts, of which neither may be lost. */
export const joined = (first, second) => [first, second].filter((text) => text?.trim()).join("\n\n");

/**
 * Sends messages in order, each until the server has taken or refused it. A message keeps its id through
 * retries and reloads, so it counts once.
 */
export class Outbox {
  /** Settles once nothing is left to send. */
  flush = serial(async () => {
    for (let pause = 250; this.messages.length; pause = this.stalled ? Math.min(pause * 2, 5000) : 250) {
      await this.#attempt(this.messages[0]);
      if (this.stalled) await new Promise((resolve) => setTimeout(resolve, pause));
    }
  });

  /** `send(message)` is async. `onReturn(message, failure)` gets back one that was refused or withdrawn. */
  constructor(key, { send, onChange, onReturn }) {
    Object.assign(this, { key, send, onChange, onReturn, messages: kept.get(key) ?? [], stalled: null });
  }

  add(message) {
    this.#keep([...this.messages, { ...message, id: newId() }]);
    this.flush();
  }

  /** Show a message's delivery status in its bubble. */
  mark(message, bubble) {
    bubble.classList.add("unsent");
    const stop = h("button.quiet.small", { onclick: () => this.#drop(message, true) }, "Stop trying");
    bubble.querySelector(".by").replaceChildren(...(this.stalled ? ["Not confirmed yet. Trying again… ", stop] : ["Sending…"]));
    return bubble;
  }

  async #attempt(message) {
    try {
      await this.send(message);
      this.#drop(message);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      if (refused(error)) return this.#drop(message, true, error);
      if (!this.messages.includes(message)) return;
      this.stalled = error;
      this.onChange();
    }
  }

  #drop(message, returned, failure) {
    if (!this.messages.includes(message)) return;
    this.stalled = null;
    if (returned) this.onReturn(message, failure);
    this.#keep(this.messages.filter((other) => other !== message));
  }

  #keep(messages) {
    this.messages = messages;
    kept.set(this.key, messages.length && messages);
    this.onChange();
  }
}

/** Trying again would change nothing. A stream that has begun gives only the error's type. */
export const refused = ({ status, type }) =>
  (status >= 400 && status < 500 && ![401, 408, 429].includes(status)) || ["conflict", "bad_request", "forbidden"].includes(type);
