// Building elements. Strings always become text, never markup.

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
export const pageData = JSON.parse($("#page-data").textContent);

const PROPERTIES = new Set(["value", "checked", "selected"]);

/** h("button.primary", {onclick, disabled: true}, "Save"). Children may be nested lists, null or false. */
export function h(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  const element = build(document.createElement(tag || "div"), classes, rest);
  if (tag === "button" && !element.hasAttribute("type")) element.type = "button";
  return element;
}

/** Like `h`, for SVG. */
export function svg(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

function build(element, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  fill(element, rest);
  for (const [key, value] of Object.entries(attributes)) {
    if (value === null || value === undefined || value === false) continue;
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (PROPERTIES.has(key)) element[key] = value;
    else element.setAttribute(key, value === true ? "" : value);
  }
  element.classList.add(...classes.filter(Boolean));
  return element;
}

/** Replace an element's children. */
export function fill(element, ...children) {
  const shown = (child) => child !== null && child !== undefined && child !== false && child !== "";
  element.replaceChildren(...children.flat(Infinity).filter(shown));
  return element;
}

/** A link to an address from outside. Anything but http(s) is only text. */
export function link(url, text = url) {
  const safe = /^https?:\/\//i.test(url ?? "");
  return safe ? h("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, text) : h("span", text);
}

/** Seconds since the epoch, in the reader's time zone. The date is left out for today. */
export function localTime(seconds) {
  const date = new Date(seconds * 1000);
  const today = date.toDateString() === new Date().toDateString();
  const text = date.toLocaleString([], { timeStyle: "short", dateStyle: today ? undefined : "medium" });
  return h("time", { datetime: date.toISOString(), title: date.toLocaleString() }, text);
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 86400) return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
  return `${Math.floor(seconds / 86400)} d ${Math.floor((seconds % 86400) / 3600)} h`;
}

/** `crypto.randomUUID` is missing on pages served over plain HTTP. */
export function newId() {
  return [...crypto.getRandomValues(new Uint8Array(12))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
