// Controls that change a definition in place. Each knows its path of keys, where findings are shown.

import { fill, h } from "./dom.js";
import { parseJson } from "./net.js";
import { check, field, select } from "./ui.js";

/** A view of one object or list within a file's definition. */
export class Form {
  constructor(value, at, redraw) {
    Object.assign(this, { value, at, redraw });
  }

  inside(key) {
    return new Form(this.value[key], [...this.at, key], this.redraw);
  }

  placed(key, element) {
    element.dataset.at = JSON.stringify([...this.at, key]);
    return element;
  }

  /** `options` become suggestions. */
  line(key, label, { hint, options, ...attributes } = {}) {
    const input = h("input", { ...attributes, value: this.value[key], oninput: () => (this.value[key] = input.value) });
    return this.placed(key, field(label, options ? suggesting(input, options) : input, hint));
  }

  text(key, label, { hint, ...attributes } = {}) {
    const box = h("textarea", { rows: 1, dir: "auto", ...attributes, value: this.value[key], oninput: () => (this.value[key] = box.value) });
    return this.placed(key, field(label, box, hint));
  }

  /** The empty option stands for `blank`. A value that is not among the options is added to them. */
  choice(key, label, options, { hint, blank = "", changed } = {}) {
    const value = this.value[key] ?? "";
    const known = options.some((option) => (Array.isArray(option) ? option[0] : option) === value);
    const oninput = () => {
      this.value[key] = list.value || blank;
      changed?.();
    };
    const list = select(known ? options : [...options, value], { value, oninput });
    return this.placed(key, field(label, list, hint));
  }

  flag(key, label) {
    return this.placed(key, check(label, { checked: this.value[key], oninput: ({ target }) => (this.value[key] = target.checked) }));
  }

  /** A list of names, as ticks. */
  ticks(key, label, options) {
    const chosen = this.value[key];
    const boxes = [...new Set([...options, ...chosen])].map((name) => check(name, {
      checked: chosen.includes(name),
      oninput: ({ target }) => (target.checked ? chosen.push(name) : chosen.splice(chosen.indexOf(name), 1)),
    }));
    return boxes.length > 0 && this.placed(key, h("fieldset.field", h("legend", label), h(".row.ticks", boxes)));
  }

  json(key, label, options) {
    return this.placed(key, jsonField(label, this.value[key], (value) => (this.value[key] = value), options));
  }

  /** The items of a list, each with buttons to move and remove it. `draw(form, index)` gives its controls. */
  items(key, noun, draw, { more } = {}) {
    const list = this.inside(key);
    const items = list.value;
    const change = (focus, ...splices) => () => {
      for (const splice of splices) items.splice(...splice);
      this.redraw([...list.at, focus]);
    };
    return items.map((item, index) => list.placed(index, h(".item", { role: "group", "aria-label": `${noun} ${index + 1}` },
      h(".stack.tight.grow", draw(list.inside(index), index, list)),
      h(".handles",
        more?.(index),
        handle("↑", "Move up", index > 0 && change(index - 1, [index, 1], [index - 1, 0, item])),
        handle("↓", "Move down", index < items.length - 1 && change(index + 1, [index, 1], [index + 1, 0, item])),
        handle("✕", "Remove", change(Math.max(index - 1, 0), [index, 1]))))));
  }

  adder(key, label, blank) {
    const onclick = () => this.redraw([...this.at, key, this.value[key].push(blank()) - 1]);
    return h(".row", h("button.small", { onclick }, label));
  }
}

export const handle = (sign, label, onclick) =>
  h("button.quiet.small", { "aria-label": label, title: label, onclick, disabled: !onclick }, sign);

let lists = 0;
function suggesting(input, options) {
  input.setAttribute("list", `suggestions-${++lists}`);
  return [input, h("datalist", { id: `suggestions-${lists}` }, options.map((value) => h("option", { value })))];
}

/** A box for JSON: an object, or with `any` whatever value, where plain text counts as a string. */
export function jsonField(label, initial, set, { any = false, hint } = {}) {
  const oninput = () => {
    const { value, problem } = readJson(box.value.trim(), any);
    box.setCustomValidity(problem ?? "");
    box.ariaInvalid = problem ? "true" : null;
    fill(note, problem ?? hint).hidden = !(problem ?? hint);
    if (!problem) set(value);
  };
  const box = h("textarea.mono", { rows: 1, spellcheck: "false", value: writeJson(initial, any), placeholder: any ? "" : "{}", oninput });
  const note = h("small", { hidden: !hint }, hint);
  const element = field(label, box);
  element.append(note);
  return element;
}

function readJson(text, any) {
  if (!text) return { value: any ? null : {} };
  try {
    const value = parseJson(text);
    if (any || value?.constructor === Object) return { value };
  } catch {
    if (any && !/^[{["]/.test(text)) return { value: text };
  }
  return { problem: any ? "This is not valid JSON." : 'Write a JSON object, such as {"order_id": "A-1001"}.' };
}

function writeJson(value, any) {
  if (value === null || value === undefined) return "";
  if (typeof value === "string" && any && readJson(value.trim(), any).value === value) return value;
  const spread = JSON.stringify(value, null, 2);
  const short = spread.replace(/([{[])\n */g, "$1").replace(/\n *([}\]])/g, "$1").replace(/\n */g, " ");
  return short === "{}" && !any ? "" : short.length <= 160 ? short : spread;
}
