// Offers references while `$` or `${...` is typed in a text box.

import { $, fill, h } from "./dom.js";

const TYPED = /\$(\{[\w: -]*|\w*)$/;
const letters = (text) => text.toLowerCase().replace(/[${}\s]/g, "");
let made = 0;

/** `element` holds the box, and `choices()` gives what can be inserted. */
export function completing(element, choices) {
  const box = $("textarea", element);
  const list = h("ul.completions", { role: "listbox", id: `completions-${++made}`, "aria-label": "References", hidden: true });
  let [offered, chosen] = [[], 0];

  function show(found) {
    offered = found;
    const option = (text, index) => h("li.mono", {
      role: "option", id: `${list.id}-${index}`, "aria-selected": String(index === chosen),
      onmousedown: (event) => (event.preventDefault(), insert(text)),
    }, text);
    fill(list, offered.map(option)).hidden = offered.length === 0;
    box.setAttribute("aria-activedescendant", offered.length ? `${list.id}-${chosen}` : "");
  }

  const typed = () => TYPED.exec(box.value.slice(0, box.selectionStart));

  function insert(text) {
    const begun = typed();
    if (begun) {
      const closed = begun[0].startsWith("${") && box.value[box.selectionStart] === "}";
      box.setRangeText(text, begun.index, box.selectionStart + closed, "end");
      box.dispatchEvent(new Event("input", { bubbles: true }));
    }
    show([]);
  }

  box.setAttribute("aria-autocomplete", "list");
  box.setAttribute("aria-controls", list.id);
  box.addEventListener("blur", () => show([]));
  box.addEventListener("input", () => {
    const begun = typed()?.[0];
    const fits = (text) => letters(text).includes(letters(begun)) && (text[1] === "{" || begun[1] !== "{");
    chosen = 0;
    show(begun && !/^\$\d/.test(begun) ? choices().filter(fits).slice(0, 12) : []);
  });
  box.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!offered.length || !(step || ["Enter", "Tab", "Escape"].includes(event.key))) return;
    event.preventDefault();
    if (step) chosen = (chosen + step + offered.length) % offered.length;
    if (step || event.key === "Escape") show(step ? offered : []);
    else insert(offered[chosen]);
  });
  box.parentElement.after(h(".anchor", list));
  return element;
}
