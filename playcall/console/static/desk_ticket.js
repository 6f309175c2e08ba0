// One ticket: what the bot left, the conversation, the box to write in, and its companion.

import { Assist } from "./assist.js";
import { flags } from "./desk_board.js";
import { commands } from "./desk_commands.js";
import { $, fill, h, pageData } from "./dom.js";
import { draftBox, joined, kept, write } from "./drafts.js";
import { serial, whenChanged } from "./live.js";
import { call, path } from "./net.js";
import { Transcript } from "./transcript.js";
import { badge, empty, definitionList, submitOnEnter } from "./ui.js";

const KINDS = { reply: ["Reply", "r", "Write to the customer"], note: ["Note", "i", "Write a note for colleagues"] };
const TICKET_EVENTS = {
  "ticket.opened": ({ queue }) => `Ticket opened in ${queue}`,
  "ticket.claimed": ({ holder }) => `${holder} took the ticket`,
  "ticket.released": ({ queue }) => `Back in ${queue}`,
  "ticket.transferred": ({ queue, holder }) => `Transferred to ${holder || queue}`,
  "ticket.overdue": () => "SLA missed",
  "ticket.annotated": ({ event }) =>
    event ? `Event ${event.name}${event.data === null ? "" : ` ${JSON.stringify(event.data)}`}` : "Orphaned",
  "ticket.closed": ({ actor }) => `Closed by ${actor}`,
};

export class TicketView {
  #closed = new AbortController();
  #cursor = 0;
  #logged = 0;
  #unsent = [];

  constructor(id, desk) {
    Object.assign(this, { id, desk, ticket: null, assist: null, refresh: serial(() => this.#load()) });
    this.transcript = new Transcript(h(".transcript", { "aria-label": "Transcript" }), { own: ["person", "bot", "note"] });
    const [head, foot] = [h(".stack.tight.head"), h(".row.commands")];
    const brief = h(".stack.tight");
    this.warnings = h(".stack.tight.warnings");
    const drawHead = whenChanged(head, (ticket) => fill(head, this.#head(ticket)));
    const drawBrief = whenChanged(brief, (parts) => fill(brief, briefing(parts)));
    const drawCommands = whenChanged(foot, () => {
      const { main, approval } = commands(this);
      fill(foot, main);
      fill(this.warnings, warnings(this.ticket, approval));
    });
    this.draw = (ticket) => {
      const { summary, reason, language, stack, parameters, trusted, state, holder, unknown, done, stranded } = ticket;
      drawHead(ticket);
      drawBrief({ summary, reason, language, stack, parameters, trusted });
      drawCommands([state, holder, unknown, done, stranded]);
    };
    const open = kept.get("brief-closed") === null;
    const ontoggle = ({ target }) => kept.set("brief-closed", !target.open);
    this.parts = [head, this.warnings, h("details.brief", { open, ontoggle }, h("summary", "From the bot"), brief),
      this.transcript.element, this.#composer(), foot];
    fill($("#ticket"), empty("Loading…"));
  }

  close() {
    this.#closed.abort();
    this.#dropAssist();
  }

  get mine() {
    return this.ticket?.state === "held" && this.ticket.holder === pageData.me;
  }

  focus() {
    (this.mine && !this.form.hidden ? this.boxes[this.kind] : $("#ticket")).focus();
  }

  giveBack(kind, text) {
    write(this.boxes[kind], joined(text, this.boxes[kind].value));
    this.#choose(kind);
  }

  drawUnsent() {
    const { outbox } = this.desk;
    for (const element of this.#unsent) element.remove();
    this.#unsent = outbox.messages.filter(({ ticket }) => ticket === this.id).map((message) =>
      outbox.mark(message, this.transcript.add({ by: message.kind === "note" ? "note" : "person", text: message.text })));
  }

  async #load() {
    const get = (url) => call("GET", path`/v1/tickets/${this.id}` + url, undefined, { signal: this.#closed.signal });
    const messages = [];
    try {
      this.ticket = await get("");
      for (let page; (page = (await get(`/messages?after=${messages.at(-1)?.cursor ?? this.#cursor}`)).messages).length; ) messages.push(...page);
    } catch (error) {
      if (this.#closed.signal.aborted) return;
      if (![400, 403, 404].includes(error.status)) throw error;
      this.#dropAssist();
      return fill($("#ticket"), this.#back(), empty("This ticket cannot be shown", error.message));
    }
    if (this.#closed.signal.aborted) return;
    const first = !this.form.isConnected;
    if (first) fill($("#ticket"), this.parts);
    this.draw(this.ticket);
    this.#choose(this.kind);
    this.#append(messages);
    if (first) this.transcript.element.scrollTop = this.transcript.element.scrollHeight;
    this.#showAssist();
  }

  /** Add what is new of the messages and the log, in the order in which it happened. */
  #append(messages) {
    const log = this.ticket.log.slice(this.#logged).map((entry) => {
      if (entry.kind === "ticket.noted") return { ...entry, by: "note", name: `Note by ${entry.actor}` };
      const what = TICKET_EVENTS[entry.kind]?.(entry) ?? entry.kind;
      return { at: entry.at, by: "system", text: entry.text ? `${what}: ${entry.text}` : what };
    });
    [this.#cursor, this.#logged] = [messages.at(-1)?.cursor ?? this.#cursor, this.ticket.log.length];
    this.transcript.addAll([...messages, ...log].sort((a, b) => a.at - b.at));
    if (messages.length || log.length || !this.#unsent.length) this.drawUnsent();
  }

  #showAssist() {
    const { state, holder, conversation, erased } = this.ticket;
    if (erased || !(pageData.supervises || state === "waiting" || holder === pageData.me)) return this.#dropAssist();
    this.assist ??= new Assist($("#companion"), conversation, {
      useReply: (text) => {
        if (!this.boxes.reply.value.includes(text)) write(this.boxes.reply, joined(this.boxes.reply.value, text));
        this.#choose("reply").focus();
      },
    });
  }

  #dropAssist() {
    this.assist?.close();
    this.assist = null;
    fill($("#companion"));
  }

  #back() {
    return h("button.quiet.small.back", { onclick: () => this.desk.open(null) }, "← Queues");
  }

  #head(ticket) {
    const { state, holder, queue, conversation } = ticket;
    const name = pageData.searches ? h("a", { href: path`/console/conversations/${conversation}` }, this.id) : this.id;
    return h(".row", this.#back(), h("h2", name), h("span.muted.grow", queue),
      state === "waiting" && badge("Waiting", "info"),
      state === "held" && badge(this.mine ? "Yours" : `With ${holder}`, this.mine ? "good" : ""),
      flags(ticket));
  }

  /** Replies and notes have a box each, so that a note cannot reach the customer by mistake. */
  #composer() {
    const each = (make) => Object.fromEntries(Object.entries(KINDS).map(([kind, details]) => [kind, make(kind, ...details)]));
    this.boxes = each((kind, label, _, placeholder) =>
      submitOnEnter(draftBox(`${kind}:${this.id}`, { rows: 2, "aria-label": label, placeholder, class: kind })));
    this.tabs = each((kind, label, key) => h("button", { "data-key": key, onclick: () => this.#choose(kind).focus() }, label));
    [this.send, this.hint] = [h("button.primary", { type: "submit" }), h("small.grow")];
    this.kind = this.boxes.note.value && !this.boxes.reply.value ? "note" : "reply";
    const onsubmit = (event) => {
      event.preventDefault();
      const box = this.boxes[this.kind];
      if (this.send.disabled || !box.value.trim()) return;
      this.transcript.element.scrollTop = this.transcript.element.scrollHeight;
      this.desk.outbox.add({ ticket: this.id, kind: this.kind, text: box.value.trim() });
      write(box, "");
    };
    return (this.form = h("form.stack.tight", { onsubmit },
      h(".row", h(".tabs", Object.values(this.tabs)), this.hint), h(".composer", Object.values(this.boxes), this.send)));
  }

  #choose(kind) {
    this.kind = kind;
    for (const name of Object.keys(KINDS)) {
      this.boxes[name].hidden = name !== kind;
      this.tabs[name].ariaCurrent = name === kind ? "true" : null;
    }
    const obstacle = this.ticket ? this.#obstacle(kind) : "Loading…";
    this.send.disabled = Boolean(obstacle);
    this.send.textContent = kind === "note" ? "Add note" : "Send";
    this.hint.textContent = obstacle || (kind === "note" ? "Neither the customer nor the bot sees notes." : "");
    this.form.hidden = this.ticket?.state === "closed" && !Object.values(this.boxes).some((box) => box.value);
    return this.boxes[kind];
  }

  #obstacle(kind) {
    const { state, holder, stranded } = this.ticket;
    if (state === "closed") return "This ticket is closed, and your draft was not sent.";
    if (kind === "reply" && stranded) return "No reply can reach this customer.";
    if (this.mine || (kind === "note" && (state === "waiting" || pageData.supervises))) return "";
    return state === "waiting" ? "Claim the ticket to reply." : `${holder} has this ticket.`;
  }
}

function briefing({ summary, reason, language, stack, parameters, trusted }) {
  const vouched = (name, value) => h("span", typeof value === "string" ? value : JSON.stringify(value), " ",
    trusted.includes(name) && badge("trusted", "good"));
  const level = ({ name, summary: told }, at) => [at > 0 && " › ", h("code", { title: told }, name)];
  const told = { Summary: summary, Reason: reason !== summary && reason, Playbooks: stack.length && h("span", stack.map(level)), Language: language };
  const values = Object.entries(parameters).map(([name, value]) => [name, vouched(name, value)]);
  return h(".sides", definitionList(Object.fromEntries(Object.entries(told).filter(([, value]) => value))),
    values.length > 0 && definitionList(Object.fromEntries(values)));
}

function warnings({ unknown, done, approval, state, stranded, erased }, decide) {
  const named = ({ tool, action }) => h("code", `${tool}.${action}`);
  return [
    unknown.map(({ key, use }) => h(".notice.bad.stack.tight", { role: "alert" },
      h("strong", "Nobody knows whether ", named(use), " happened. Check before making it again."),
      definitionList({ ...use.arguments, "Idempotency key": key }))),
    approval && state !== "closed" && h(".notice.warn.stack.tight", { role: "alert" },
      h("strong", "The bot waits for approval of ", named(approval), "."), definitionList(approval.arguments), h(".row", decide)),
    done.length > 0 && h(".notice.good.done", { tabindex: 0 }, h("strong", "Already done"),
      done.map(({ use }) => h("p", named(use), " ", Object.entries(use.arguments).map(([name, value]) => `${name}: ${JSON.stringify(value)}`).join(", ")))),
    stranded && state !== "closed" && h("p.notice.bad", "This conversation's workflow is gone. Reach the customer in another way, then resolve."),
    erased && h("p.notice", "This conversation's content has been erased."),
  ];
}
