// A conversation's messages, in an element of the class `transcript`.

import { h, link, localTime } from "./dom.js";
import { json } from "./ui.js";

const NAMES = { customer: "Customer", bot: "Bot", person: "Human agent", system: "System", note: "Note" };

export class Transcript {
  /**
   * Messages by those in `own` stand on the right. `names` replaces the speakers' labels.
   * `onChoose(text)` sends a button's text as the customer. Without it, buttons are shown but disabled.
   */
  constructor(element, { own = ["customer"], names = {}, onChoose = null } = {}) {
    Object.assign(this, { element, own, onChoose, names: { ...NAMES, ...names }, streamed: null });
    element.setAttribute("role", "log");
    element.tabIndex = 0;
  }

  /** Add {by, text, payload, parts, at, name}, before any reply that is still streaming. Gives its element. */
  add(message) {
    const element = this.#bubble(message);
    this.#keepingPlace(() => this.element.insertBefore(element, this.streamed));
    return element;
  }

  /** Add many, with one layout for all. */
  addAll(messages) {
    this.#keepingPlace(() => messages.forEach((message) => this.element.insertBefore(this.#bubble(message), this.streamed)));
  }

  /** Show a turn's `thinking`, `token` or `discard` event. */
  stream({ event, data }) {
    this.#keepingPlace(() => {
      if (!this.streamed) {
        this.streamed = this.element.appendChild(this.#bubble({ by: "bot", text: "" }));
        this.streamed.setAttribute("aria-busy", "true");
      }
      const text = this.streamed.querySelector(".text");
      if (event === "thinking") this.earlier = text.textContent &&= `${text.textContent.trimEnd()}\n`;
      if (event === "token") text.append(data.text);
      if (event === "discard") text.textContent = this.earlier ?? "";
    });
  }

  /** Drop what was streamed, since only the reply is the record. */
  settle() {
    this.streamed?.remove();
    this.streamed = null;
  }

  clear() {
    this.settle();
    this.element.replaceChildren();
  }

  #bubble({ by, text, payload, parts = [], at, name }) {
    return h(`.message.${by}.${this.own.includes(by) ? "own" : ""}`,
      h(".by", name ?? this.names[by], at ? [" · ", localTime(at)] : null),
      h(".text", { dir: "auto" }, text, payload != null && json(payload)),
      parts.map((part) => this.#part(part)));
  }

  /** A file is only ever a link, so showing a message makes no request to another site. */
  #part({ type, url, name, choices }) {
    if (type === "file") return h(".part.file", { dir: "auto", title: url }, link(url, name || url));
    const button = (choice) => h("button.small", { dir: "auto", disabled: !this.onChoose, onclick: () => this.onChoose(choice) }, choice);
    return type === "buttons" && h(".part.row.choices", choices.map(button));
  }

  /** Follow new messages, unless the reader has scrolled back. */
  #keepingPlace(change) {
    const { element } = this;
    const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 80;
    element.querySelector(".empty")?.remove();
    change();
    if (atEnd) element.scrollTop = element.scrollHeight;
  }
}
