// A conversation's messages, in an element of the class `transcript`.

import { h, moment } from "./dom.js";
import { json } from "./ui.js";

const NAMES = { customer: "Customer", bot: "Bot", person: "Human agent", system: "System", note: "Note" };

export class Transcript {
  /** Messages by those in `own` stand on the right. `names` replaces the speakers' labels. */
  constructor(element, { own = ["customer"], names = {} } = {}) {
    Object.assign(this, { element, own, names: { ...NAMES, ...names }, streamed: null });
    element.setAttribute("role", "log");
    element.tabIndex = 0;
  }

  /** Add {by, text, payload, at, name}, before any reply that is still streaming. Gives its element. */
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
      if (event === "thinking") this.kept = text.textContent &&= `${text.textContent.trimEnd()}\n`;
      if (event === "token") text.append(data.text);
      if (event === "discard") text.textContent = this.kept ?? "";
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

  #bubble({ by, text, payload, at, name }) {
    return h(`.message.${by}.${this.own.includes(by) ? "own" : ""}`,
      h(".by", name ?? this.names[by], at ? [" · ", moment(at)] : null),
      h(".text", { dir: "auto" }, text, payload != null && json(payload)));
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
