// The companion of one conversation: its guidance, and its assistant with the calls that wait for a decision.

import { $, fill, h, link, newId } from "./dom.js";
import { draftBox, kept, refused, write } from "./drafts.js";
import { keepingFocus, whileVisible } from "./live.js";
import { Failure, call, events, follow, parseJson, path } from "./net.js";
import { action, badge, dialog, empty, definitionList, field, json, submitOnEnter } from "./ui.js";

const CALL_STATES = {
  proposed: ["Waits for you", "warn"], running: ["Running", "info"], rejected: ["Rejected", ""],
  ok: ["Done", "good"], error: ["Failed", "bad"], unknown: ["Outcome unknown", "bad"],
};

export class Assist {
  #closed = new AbortController();
  #suggestions = new Map();
  #thread = new Map();
  #feedback = new Map();
  #cursor = 0;

  /** `useReply(text)` puts a suggested reply in the page's box. Without `token`, the sign-in cookie is used. */
  constructor(element, conversation, { token, useReply }) {
    this.useReply = useReply;
    this.url = path`/v1/conversations/${conversation}/companion`;
    this.options = { token, signal: this.#closed.signal };
    this.key = `question:${conversation}`;
    this.guidance = h(".stack.tight", { "aria-live": "polite" });
    this.log = h(".thread", { role: "log", tabindex: 0, "aria-label": "Answers" },
      empty("Ask the assistant", "It knows this conversation, and cites its sources. The customer sees none of it."));
    this.box = submitOnEnter(draftBox(this.key, { rows: 1, "aria-label": "Question", placeholder: "Ask a question", "data-key": "a" }));
    this.ask = h("button", { type: "submit" }, "Ask");
    this.stop = h("button.danger", { hidden: true, "data-key": "s", onclick: action(() => this.#stop()) }, "Stop");
    const form = h("form.composer", { onsubmit: action(() => this.#ask()) }, this.box, this.ask, this.stop);
    element.classList.add("assist");
    fill(element,
      h("section.card.stack.tight.guidance", { "aria-label": "Guidance" }, h("h2", "Guidance"), this.guidance),
      h("section.card.stack.tight.assistant", { "aria-label": "Assistant" }, h("h2", { "data-hint": "a" }, "Assistant"), this.log, form));
    this.#drawGuidance();
    this.#loadFeedback(conversation).then(() => this.#closed.signal.aborted || whileVisible((signal) => this.#watch(signal), this.options));
  }

  close() {
    this.#closed.abort();
  }

  async #loadFeedback(conversation) {
    const url = path`/v1/answer-records?newest_first=true&conversation=${conversation}`;
    const { records } = await call("GET", url, undefined, this.options).catch(() => ({ records: [] }));
    for (const record of records) this.#feedback.set(record.id, record.feedback);
  }

  async #watch(signal) {
    try {
      await follow(`${this.url}/stream?after=${this.#cursor}`, ({ data, id }) => {
        this.#cursor = id ?? this.#cursor;
        if (data.type) this.#show(data);
      }, { ...this.options, signal });
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      fill(this.guidance, h("p.notice", error.message));
      if (error.status === 401) setTimeout(() => signal.aborted || (this.#drawGuidance(), this.#watch(signal)), 5000);
    }
  }

  #show(content) {
    if (content.type === "suggestion") {
      this.#suggestions.set(content.id, content);
      return this.#drawGuidance();
    }
    const known = this.#thread.get(content.id);
    // Two streams report one record, and the slower must not undo what the faster showed.
    if (known && content.state === "running" && known.content.state !== "proposed") return;
    if (known && JSON.stringify(known.content) === JSON.stringify(content)) return;
    const element = content.type === "answer" ? this.#answer(content) : this.#call(content);
    this.#thread.set(content.id, { content, element });
    this.#following(() => (known ? known.element.replaceWith(element) : this.log.append(element)));
    if (content.state === "proposed") this.log.scrollTop += element.getBoundingClientRect().bottom - this.log.getBoundingClientRect().bottom;
    this.#showRunning();
  }

  #showRunning() {
    const running = [...this.#thread.values()].some(({ content }) => content.type === "answer" && content.state === "running");
    const focused = [this.ask, this.stop].includes(document.activeElement);
    [this.ask.hidden, this.stop.hidden] = [running, !running];
    if (focused && document.activeElement.hidden) this.box.focus();
  }

  #following(change) {
    const atEnd = this.log.scrollHeight - this.log.scrollTop - this.log.clientHeight < 60;
    $(".empty", this.log)?.remove();
    change();
    if (atEnd) this.log.scrollTop = this.log.scrollHeight;
  }

  /** The question leaves the box once it is accepted. Until then it keeps its id, so it is asked once. */
  async #ask() {
    const text = this.box.value.trim();
    if (!text || this.ask.hidden) return;
    const before = kept.get(`${this.key}:id`);
    const query = before?.text === text ? before : { text, id: newId() };
    kept.set(`${this.key}:id`, query);
    const stream = events("POST", `${this.url}/queries/stream`, query, this.options);
    const { value: accepted } = await stream.next().catch((error) => {
      if (refused(error)) kept.set(`${this.key}:id`, null);
      throw error;
    });
    if (!accepted) throw new Failure(0, "The connection was lost.");
    kept.set(`${this.key}:id`, null);
    if (this.box.value.trim() === text) write(this.box, "");
    this.#show(accepted.data);
    this.log.scrollTop = this.log.scrollHeight;
    // If this stream breaks, the other still brings the answer.
    this.#relay(accepted.data.id, stream).catch((error) => {
      if (!(error instanceof Failure || error.name === "AbortError")) throw error;
    });
  }

  async #relay(id, stream) {
    let attempt;
    for await (const { data } of stream) {
      const { content, element } = this.#thread.get(id);
      if (data.type === "answer") this.#show(data);
      if (content.state !== "running") continue;
      if (data.type === "call") fill($(".progress", element), `Using ${data.tool}…`);
      if (data.type === "chunk") this.#following(() => {
        if (attempt !== (attempt = data.attempt)) fill($(".text", element));
        fill($(".progress", element));
        $(".text", element).append(data.text);
      });
    }
  }

  async #stop() {
    try {
      this.#show(await call("POST", `${this.url}/cancel`, undefined, this.options));
    } catch (error) {
      if (error.status !== 409) throw error; // It had just ended.
    }
  }

  #drawGuidance() {
    const [latest, ...earlier] = [...this.#suggestions.values()].sort((a, b) => b.index - a.index);
    if (!latest) return fill(this.guidance, h("p.muted", "Next steps and a reply appear here as the customer writes."));
    keepingFocus(this.guidance, () => fill(this.guidance, this.#card(latest, true),
      earlier.length > 0 && h("details", h("summary.muted", `Earlier guidance (${earlier.length})`),
        h(".stack", earlier.map((suggestion) => this.#card(suggestion, false))))));
  }

  #card({ id, entry, step, actions, reply, reason, sources, calls, error }, latest) {
    const use = () => {
      this.useReply(reply);
      this.#sendFeedback(id, { clicked_at: Date.now() / 1000 }).catch(() => {});
    };
    return h("article.stack.tight.suggestion",
      (entry || reason) && h(".row", entry && badge(entry.name, "info"), h("small.grow", { dir: "auto" }, reason)),
      actions.length > 0 && h("ol", { start: Math.max(step, 1) }, actions.map((text) => h("li", { dir: "auto" }, text))),
      reply && h("blockquote", { dir: "auto" }, reply),
      error && h("p.notice.warn", error),
      lookups(calls),
      h(".row.spread",
        h(".row", reply && h("button.small.primary", { onclick: use, "data-key": latest && "g", "data-focus": id }, "Use reply"),
          sources.map((source) => sourceButton(source, source.title || source.uri))),
        this.#rating(id)));
  }

  #answer({ id, query, state, text, sources, citations, calls, searches, error }) {
    const cited = (number) => citations.filter((each) => each.sources.includes(number - 1)).map((each) => each.text);
    const marked = text.split(/\[(\d+)\]/).map((piece, at) => {
      const source = at % 2 && sources[piece - 1];
      return source ? sourceButton(source, piece, cited(Number(piece)), `Source ${piece}`) : at % 2 ? `[${piece}]` : piece;
    });
    return h("article.stack.tight.answer", { "aria-busy": state === "running" && "true" },
      h("p.query", { dir: "auto" }, query),
      h("p.text", { dir: "auto" }, marked),
      state === "running" && h("small.progress", "Looking…"),
      state === "cancelled" && h("small", "Stopped."),
      state === "failed" && h("p.notice.bad", error),
      searches.length > 0 && h("small", `Searched the web for: ${searches.join("; ")}`),
      lookups(calls),
      state === "answered" && h(".row.spread",
        h(".row", sources.map((source, at) => sourceButton(source, `${at + 1} · ${source.title || source.uri}`, cited(at + 1)))),
        this.#rating(id)));
  }

  #call(use) {
    const decide = async (decision, revised) => this.#show(
      await call("POST", path`/v1/answer-records/${use.id}/decision`, { decision, arguments: revised }, this.options));
    const revise = () => {
      const box = h("textarea.mono", { rows: 6, value: JSON.stringify(use.arguments, null, 2) });
      const hint = use.write ? "Nothing is sent until you confirm the revised call." : "The revised call runs at once.";
      return dialog(`Revise ${use.tool}.${use.action}`, field("Arguments, as JSON", box, hint),
        { label: "Revise", submit: () => decide("revise", parsed(box.value)) });
    };
    const [label, tone] = CALL_STATES[use.state];
    return h(`article.stack.tight.notice.${tone}`, { "aria-label": `${use.tool}.${use.action}` },
      h(".row.spread", h("strong", use.write ? "Write " : "Read ", h("code", `${use.tool}.${use.action}`)), badge(label, tone)),
      definitionList(use.arguments),
      use.warning && h("strong", use.warning),
      use.state === "unknown" && h("strong", "It may have happened. Check before making it again."),
      use.state === "proposed" && [
        use.needs_supervisor && h("p", "Only a supervisor can confirm this."),
        // The arguments that are confirmed are those on show, even if a colleague has just revised them.
        h(".row", h("button.small.primary", { onclick: action(() => decide("confirm", use.arguments)) }, "Confirm"),
          h("button.small", { onclick: revise }, "Revise"),
          h("button.small", { onclick: action(() => decide("reject")) }, "Reject"))],
      use.output !== null && json(use.output),
      use.decided_by && h("small", `Decided by ${use.decided_by}`));
  }

  #rating(id) {
    const buttons = Object.entries({ fully_correct: "Helpful", not_correct: "Wrong" }).map(([correctness, label]) =>
      h("button.quiet.small", {
        "aria-pressed": String(this.#feedback.get(id)?.correctness === correctness),
        onclick: action(async ({ target }) => {
          await this.#sendFeedback(id, { correctness });
          for (const button of buttons) button.setAttribute("aria-pressed", button === target);
        }),
      }, label));
    return h(".rating", { role: "group", "aria-label": "Feedback" }, buttons);
  }

  async #sendFeedback(id, feedback) {
    const record = await call("PATCH", path`/v1/answer-records/${id}/feedback`, feedback, { token: this.options.token });
    this.#feedback.set(id, record.feedback);
  }
}

function parsed(text) {
  try {
    return parseJson(text);
  } catch (error) {
    throw new Failure(400, `That is not JSON: ${error.message}`);
  }
}

/** The reads that needed no decision. The others have cards of their own. */
function lookups(calls) {
  const done = calls.filter((use) => !use.write && ["ok", "error"].includes(use.state));
  return done.length > 0 && h("details", h("summary.muted", `Looked up: ${[...new Set(done.map((use) => use.tool))].join(", ")}`),
    h(".stack.tight", done.map((use) => [h("code", `${use.tool}.${use.action} ${JSON.stringify(use.arguments)}`), json(use.output)])));
}

function sourceButton({ title, uri, text }, label, sentences = [], name = null) {
  const open = () => dialog(title || "Source", [
    h("p.muted", link(uri)),
    h("p.passage", { dir: "auto", tabindex: 0 }, text),
    sentences.length > 0 && definitionList({ "Cited for": sentences.join("\n") }),
  ], { label: "" });
  return h(`button.source.${name ? "marker" : ""}`, { onclick: open, "aria-label": name, title }, label);
}
