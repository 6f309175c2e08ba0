// The customer's chat. The conversation and its token come in the address's fragment, which no server is sent.

import { $, $$, fill, newId, pageData } from "./dom.js";
import { Outbox, draftBox, joined, kept, write } from "./drafts.js";
import { serial, whileVisible } from "./live.js";
import { Failure, call, events, follow, path } from "./net.js";
import { Transcript } from "./transcript.js";
import { empty, submitOnEnter } from "./ui.js";

const STATUS_TEXTS = {
  bot: "You are talking to an automated assistant",
  queue: "Waiting for a person. You can go on writing",
  person: "A person has joined",
  nobody: "This conversation has ended",
};

const transcript = new Transcript($(".transcript"), {
  names: { customer: "You", bot: "Assistant", person: "Support team" },
  onChoose: (text) => chat.say(text),
});

/** The conversation and its token: from the fragment, or else those that this tab had. */
function credentials() {
  const given = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  history.replaceState(null, "", location.pathname);
  const access = given.conversation ? given : kept.get("chat") ?? (pageData.needsToken ? null : { conversation: newId() });
  kept.set("chat", access);
  return access;
}

/** Only the sites that may embed this page get the message. */
function tellSite(type, conversation) {
  const sites = [location.origin, ...pageData.origins];
  const site = location.ancestorOrigins?.[0];
  if (parent !== window) for (const origin of sites.filter((each) => !site || each === site)) parent.postMessage({ type, conversation }, origin);
}

class Chat {
  #cursor = 0;
  #turns = new Set();
  #unsent = [];
  #watching = null;
  #owner = null;
  #expiredToken = null;
  #sync = serial(() => this.#read());

  constructor({ conversation, token }) {
    Object.assign(this, { conversation, token, url: path`/v1/conversations/${conversation}` });
    this.box = submitOnEnter(draftBox(`message:${conversation}`, { rows: 1, "aria-label": "Message", placeholder: "Write a message" }));
    this.outbox = new Outbox(`outbox:${conversation}`, {
      send: (message) => this.#send(message),
      onChange: () => this.#drawUnsent(),
      onReturn: ({ text, id }, failure) => {
        if (!this.#turns.has(id)) write(this.box, joined(text, this.box.value));
        if (failure) this.#problem(`Your message was not sent. ${failure.message}`);
        this.#catchUp();
      },
    });
    $("form").prepend(this.box);
    $("form").hidden = false;
    $("form").addEventListener("submit", (event) => {
      event.preventDefault();
      if (this.say(this.box.value.trim())) write(this.box, "");
    });
    fill(transcript.element, empty("How can we help?", "Write a message to begin."));
    this.#showOwner("bot");
    this.#drawUnsent();
    this.#catchUp();
    this.outbox.flush();
  }

  /** Gives false if nothing was sent. */
  say(text) {
    if (!text || this.#owner === "nobody") return false;
    this.#problem("");
    transcript.element.scrollTop = transcript.element.scrollHeight;
    this.outbox.add({ text });
    return true;
  }

  renew(token) {
    this.token = token;
    this.#watching?.abort();
    this.#watching = null;
    this.#problem("");
    this.#catchUp();
  }

  async #send({ text, id }) {
    const { token } = this;
    try {
      for await (const found of events("POST", `${this.url}/turns/stream`, { text, id }, { token })) {
        if (["thinking", "token", "discard"].includes(found.event)) transcript.stream(found);
        if (found.event === "reply") return await this.#sync();
      }
      throw new Failure(0, "The connection was lost.");
    } catch (error) {
      if (error.status === 401) this.#expire(token);
      throw error;
    } finally {
      transcript.settle();
    }
  }

  /** Everything that is shown for good comes from the stored transcript, so nothing comes twice. */
  async #read() {
    const get = (rest) => call("GET", this.url + rest, undefined, { token: this.token });
    const { owner } = await get("");
    for (let page; (page = (await get(`/messages?after=${this.#cursor}`)).messages).length; this.#cursor = page.at(-1).cursor) {
      for (const message of page) {
        if (message.by === "customer") this.#turns.add(message.turn);
        else if (message.turn === this.outbox.messages[0]?.id) transcript.settle();
      }
      transcript.addAll(page.filter(({ text, parts }) => text || parts).map(({ by, text, parts, at }) => ({ by, text, parts, at })));
      this.#drawUnsent();
    }
    this.#showOwner(owner);
    if (!this.#watching) whileVisible((signal) => this.#watch(signal), (this.#watching = new AbortController()));
  }

  async #catchUp() {
    const { token } = this;
    try {
      await this.#sync();
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      if (error.status === 401) this.#expire(token);
      else if (error.status === 0 || error.status >= 429) setTimeout(() => this.#catchUp(), 2000);
      else if (error.status !== 404) this.#problem(error.message); // It begins with the first message.
    }
  }

  async #watch(signal) {
    const { token } = this;
    const onState = (state) => ($("#status").textContent = state === "live" ? STATUS_TEXTS[this.#owner] : "Reconnecting…");
    try {
      await follow(`${this.url}/messages/stream?after=${this.#cursor}`, () => void this.#catchUp(), { token, signal, onState });
    } catch (error) {
      if (error.status !== 401) throw error;
      this.#expire(token);
    }
  }

  #drawUnsent() {
    for (const element of this.#unsent) element.remove();
    this.#unsent = this.outbox.messages.filter(({ id }) => !this.#turns.has(id)).map((message) => {
      const bubble = transcript.add({ by: "customer", text: message.text });
      return this.outbox.stalled ? this.outbox.mark(message, bubble) : bubble;
    });
  }

  #showOwner(owner) {
    if (owner === "nobody" && this.#owner !== owner) tellSite("playcall:ended", this.conversation);
    this.#owner = owner;
    $("#status").textContent = STATUS_TEXTS[owner];
    $("form button").disabled = this.box.readOnly = owner === "nobody";
    if (owner === "nobody") for (const button of $$(".choices button")) button.disabled = true;
  }

  /** Ask the embedding site for a new token, once for each that has expired. */
  #expire(token) {
    if (token !== this.token || this.#expiredToken === token) return;
    this.#expiredToken = token;
    this.#problem("This chat has timed out. If it does not reconnect, reload the page. What you wrote is kept.");
    tellSite("playcall:token-expired", this.conversation);
  }

  #problem(text) {
    fill($("#problem"), text).hidden = !text;
  }
}

const access = credentials();
const chat = access && new Chat(access);
if (!chat) fill(transcript.element, empty("This chat cannot start by itself", "Open it from the site that you want help with."));

addEventListener("hashchange", () => {
  const next = credentials();
  if (chat && next.conversation === chat.conversation) chat.renew(next.token);
  else location.reload();
});

$("#again")?.addEventListener("click", () => {
  kept.set("chat", null);
  location.reload();
});
