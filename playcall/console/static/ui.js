// Small parts that the pages share.

import { $, fill, h } from "./dom.js";
import { Failure } from "./net.js";

/** `tone` is "good", "warn", "bad", "info" or "". */
export function toast(text, tone = "") {
  const element = h(`p.notice.${tone}`, { onclick: () => element.remove() }, text);
  $("#toasts").append(element);
  setTimeout(() => element.remove(), tone === "bad" ? 12000 : 4000);
}

export function explain(error) {
  if (error.name === "AbortError") return;
  if (!(error instanceof Failure)) throw error;
  const again = h("span", "Your sign-in has ended. ", h("a", { href: "/console/", target: "_blank" }, "Sign in"), " in a new tab, then try again here.");
  toast(error.status === 401 ? again : error.message, "bad");
}

/** An event handler that ignores repeats while it runs, and shows a failure as a toast. */
export function action(run) {
  let running = false;
  return async (event) => {
    event?.preventDefault?.();
    if (running) return;
    const button = event?.submitter ?? (event?.currentTarget instanceof HTMLButtonElement ? event.currentTarget : null);
    running = true;
    button?.setAttribute("aria-busy", "true");
    try {
      await run(event);
    } catch (error) {
      explain(error);
    } finally {
      running = false;
      button?.removeAttribute("aria-busy");
    }
  };
}

/** A modal form. It closes, and gives true, once `submit` has succeeded; a failure stays in it. */
export function dialog(title, content, { label = "OK", tone = "primary", submit = () => {} } = {}) {
  const problem = h("p.notice.bad", { role: "alert", hidden: true });
  const onsubmit = action(async () => {
    try {
      await submit();
      element.close("done");
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      fill(problem, error.message).hidden = false;
    }
  });
  const buttons = h(".row.end",
    h("button", { onclick: () => element.close() }, label ? "Cancel" : "Close"),
    label && h(`button.${tone}`, { type: "submit" }, label));
  const element = h("dialog", { "aria-label": title }, h("form.stack", { onsubmit }, h("h2", title), content, problem, buttons));
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) => element.addEventListener("close", () => {
    element.remove();
    resolve(element.returnValue === "done");
  }));
}

export const field = (label, control, hint) => h(".field", h("label", h("span", label), control), hint && h("small", hint));
export const check = (label, attributes) => h("label.check", h("input", { type: "checkbox", ...attributes }), label);
export const empty = (title, ...text) => h(".empty", h("strong", title), text.length > 0 && h("p", text));
export const badge = (text, tone = "") => h(`span.badge.${tone}`, text);

/** `options` are values, or [value, label] pairs. */
export function select(options, attributes = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h("select", attributes, pairs.map(([value, label]) => h("option", { value }, label)));
}

const TONES = { OK: "good", FAILED: "bad", ESCALATED: "warn", PENDING: "info" };
export const stateBadge = (state) => badge(state, TONES[state]);

export const json = (value) => h("pre", { tabindex: 0 }, typeof value === "string" ? value : JSON.stringify(value, null, 2));

/** An object's entries as a description list. Values may be elements. */
export function definitionList(entries) {
  const shown = (value) => (value instanceof Node || typeof value === "string" ? value : h("code", JSON.stringify(value)));
  return h("dl.definitions", Object.entries(entries).map(([name, value]) => [h("dt", name), h("dd", shown(value))]));
}

/** Enter submits the box's form, and Shift+Enter starts a line. */
export function submitOnEnter(box) {
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
      event.preventDefault();
      box.form.requestSubmit();
    }
  });
  return box;
}
