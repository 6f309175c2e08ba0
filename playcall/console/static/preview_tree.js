// A preview's journal events as a tree of invocations, from which prompts are read and examples and tests are saved.

import { $, duration, fill, h } from "./dom.js";
import { editable, folderOf, hash, refresh } from "./draft.js";
import { call } from "./net.js";
import { action, badge, dialog, empty, definitionList, field, json, stateBadge, toast } from "./ui.js";

const some = (entries) => Object.fromEntries(Object.entries(entries).filter(([, value]) => value && JSON.stringify(value) !== "{}"));
const WHY = {
  always: "its strategy is “always”", "word match": "its word match fits", never: "its strategy is “never”",
  language: "it is in another language", budget: "the token budget had no room",
};

export class Tree {
  /** `state()` gives the preview's state, and `saved()` is called when the draft has a new file. */
  constructor(state, saved) {
    Object.assign(this, { state, saved });
    this.root = h(".tree.scroll.grow.stack.tight", { tabindex: 0, role: "group", "aria-label": "Invocations" });
    this.session = h("div");
    this.saveAll = editable && h("button.small", { onclick: action(() => this.save("test")) }, "Save all as a test");
    this.element = h("section.card.stack.tall", h(".row.spread", h("h2", "What happened"), this.saveAll), this.root, this.session);
  }

  clear() {
    Object.assign(this, { open: [], calls: new Map() });
    if (this.saveAll) this.saveAll.hidden = true;
    fill(this.root, empty("Nothing yet", "Each playbook that runs shows here, with its model calls, prompts and tool calls."));
  }

  showSession(parameters) {
    fill(this.session, Object.keys(parameters).length > 0 && h("details", h("summary", "Session parameters"), definitionList(parameters)));
  }

  add({ kind, body, at, index }) {
    const draw = {
      "invocation.started": () => this.begin(body, at),
      "invocation.ended": () => this.end(body, at),
      "turn.received": () => this.step("Customer", body.text ?? (body.event ? `event ${body.event.name}` : "a function's result")),
      "model.called": () => this.modelCall(body.call, index),
      "model.summarised": () => this.step("Model", "summarised the older messages", json(body.result.summary)),
      "tool.called": () => this.called(body),
      "tool.answered": () => this.answered(body),
      "flow.advanced": () => this.step("Flow", body.result.position.page || "start page", json(body.result)),
      "handlers.ran": () => this.step("Handlers", body.result?.occasion, json(body)),
      "errand.set": () => this.step(body.awaits_event ? "Wait" : "Follow-up", `${body.name}, due in ${duration(body.due - at)}`),
      "errand.cancelled": () => this.step("Cancelled", body.name),
      "timer.fired": () => this.step("Timer", body.errand ?? body.timer),
      "engine.failed": () => this.place(h("p.notice.bad", body.reason)),
      "conversation.escalated": () => this.place(h("p.notice.warn", `Handed to people: ${body.reason}`)),
    }[kind];
    if (!draw) return;
    $(":scope > .empty", this.root)?.remove();
    if (this.saveAll) this.saveAll.hidden = false;
    draw();
    this.root.scrollTop = this.root.scrollHeight;
  }

  place(element) {
    return (this.open.at(-1)?.steps ?? this.root).appendChild(element);
  }

  step(label, text, details) {
    const line = [h("span.label", label), h("span.grow", { dir: "auto" }, text)];
    return this.place(details ? h("details.step", h("summary", line), h(".stack.tight", details)) : h(".step", h("div", line)));
  }

  begin({ invocation, entry }, at) {
    const isFlow = entry.kind === "flow";
    const saver = (kind, label) => h("button.quiet.small", { onclick: action(() => this.save(kind, invocation, entry.name)) }, label);
    const [status, steps] = [h("span.row", stateBadge("PENDING")), h(".stack.tight")];
    this.place(h("section.invocation.stack.tight", { "aria-label": entry.name },
      h(".row", h("h3", entry.name), isFlow && badge("flow"), status, h(".grow"), editable && h("span", !isFlow && saver("example", "Save as example"), saver("test", "Save as test"))),
      definitionList(some({ Summary: entry.summary, Inputs: entry.inputs })),
      steps));
    this.open.push({ invocation, status, steps, at });
  }

  end({ outcome }, at) {
    const { status, steps, at: began } = this.open.pop();
    fill(status, stateBadge(outcome.state), h("small", duration(at - began)));
    steps.append(definitionList(some({ Returned: outcome.summary, Outputs: outcome.outputs, Reason: outcome.reason })));
  }

  modelCall({ model, answer: { message, usage = {} }, milliseconds = 0 }, index) {
    const calls = (message.calls ?? []).map(({ name }) => `calls ${name}`);
    const element = this.step("Model", [message.text && "replies", ...calls].filter(Boolean).join(", ") || "says nothing");
    const tokens = usage.input ? ` · ${usage.input.toLocaleString()} + ${(usage.output ?? 0).toLocaleString()} tokens` : "";
    element.firstChild.append(h("small", { title: model }, duration(milliseconds / 1000), tokens),
      h("button.small", { onclick: action(() => this.showPrompt(index, model, message)) }, "Prompt"));
  }

  called({ key, use }) {
    this.calls.set(key, this.step(use.write ? "Write" : "Read", `${use.tool}.${use.action}`, [h("small", "Arguments"), json(use.arguments ?? {})]));
  }

  answered({ key, result: { status = "ok", output = null, milliseconds } }) {
    const element = this.calls.get(key);
    $("summary", element).append(h("small", milliseconds ? duration(milliseconds / 1000) : ""), badge(status, status === "ok" ? "good" : "bad"));
    element.lastChild.append(h("small", "Output"), json(output));
  }

  async showPrompt(index, model, answer) {
    const { prompt, examples } = await call("POST", "/console/api/preview/prompt", { state: this.state(), index });
    const why = ({ used, why: reason }) => WHY[reason] ?? (used ? "it is among the most relevant" : "others are more relevant");
    const verdicts = examples.map((each) => h("tr", h("td", each.name), h("td", badge(each.used ? "used" : "dropped", each.used ? "good" : "")), h("td", why(each))));
    dialog(`Prompt for ${model}`, [
      h("h3", { tabindex: -1, autofocus: true }, "Examples"),
      verdicts.length ? h("table", h("tbody", verdicts)) : h("p.muted", "The playbook has none."),
      h("h3", "Instructions"), json(prompt.system),
      h("details", h("summary", `Functions: ${(prompt.functions ?? []).map(({ name }) => name).join(", ")}`), json(prompt.functions ?? [])),
      h("h3", "Messages"), h(".stack.tight", prompt.messages.map(promptMessage)),
      h("h3", "Answer"), promptMessage({ type: "model", ...answer }),
    ], { label: "" });
  }

  async save(kind, invocation, playbook = "preview") {
    const request = { state: this.state(), kind, invocation, name: "new" };
    const { path, text, placeholders } = await call("POST", "/console/api/preview/file", request);
    const name = h("input", { required: true, pattern: "\\w[\\w \\-]*", maxlength: 100, autofocus: true });
    const source = h("textarea.mono", { value: text, wrap: "off", spellcheck: "false", required: true });
    const folder = `${folderOf(path)}/`;
    const file = () => `${folder}${name.value.trim()}.yaml`;
    const hint = `${placeholders.length ? `Personal details were replaced: ${placeholders.join(", ")}. ` : ""}Read it through, since not every personal detail can be recognised.`;
    const content = [field("Name", name, `It goes into ${folder}.`), field("What will be stored", source, hint)];
    const submit = () => call("PUT", "/console/api/draft/file", { path: file(), text: source.value });
    if (await dialog(`Save ${playbook} as ${kind === "test" ? "a test" : "an example"}`, content, { label: "Save", submit })) {
      toast(h("span", "Saved ", h("a", { href: `/console/playbooks${hash({ file: file() })}` }, file()), "."), "good");
      await refresh();
      this.saved();
    }
  }
}

function promptMessage({ type, text, note, calls = [], name, output = null }) {
  const lines = type === "result" ? [JSON.stringify(output)] : [text, ...calls.map((each) => `${each.name}(${JSON.stringify(each.arguments ?? {})})`)];
  return h(".said", h("small", { title: name }, note ? "engine" : type), json(lines.filter(Boolean).join("\n")));
}
