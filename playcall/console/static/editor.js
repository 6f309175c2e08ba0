// Edits one file of the draft, in a form or as YAML. Unsaved changes last until the page is left.

import { $, $$, fill, h } from "./dom.js";
import { draft, editable, findingNotice, folderOf, hash, pathsIn, refresh, stem, update } from "./draft.js";
import { Form } from "./forms.js";
import { Failure, call, path as url } from "./net.js";
import { action, badge, dialog, empty, field, json, toast } from "./ui.js";

const FILE = "/console/api/draft/file";
const editors = new Map();
const changes = new EventTarget();

addEventListener("beforeunload", (event) => {
  if ([...editors.values()].some((editor) => editor.dirty)) event.preventDefault();
});

addEventListener("keydown", (event) => {
  if (event.key === "s" && (event.ctrlKey || event.metaKey) && $("form.editor")) {
    event.preventDefault();
    $("form.editor").requestSubmit();
  }
});

/** `listener` is called when a file is saved or removed. */
export const onSaved = (listener) => changes.addEventListener("saved", listener);

/** `tabs` maps a title to a function of a Form and the route. A file that has been left unchanged is read again. */
export async function openEditor(path, tabs, route) {
  const editor = editors.get(path) ?? new Editor(path);
  try {
    if (!editor.dirty) await editor.load();
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return h(".card", empty("This file cannot be opened", error.message));
  }
  editors.set(path, Object.assign(editor, { tabs, route }));
  return editor.draw();
}

/** Ask for a name, and open a file that is written when it is first saved. */
export async function newFile(noun, folder, value) {
  const name = h("input", { required: true, pattern: "[A-Za-z_][A-Za-z0-9_\\-]*", maxlength: 60, autofocus: true });
  const path = () => `${folder}/${name.value}.yaml`;
  const submit = () => {
    if (draft.paths.includes(path())) throw new Failure(409, `${path()} exists. Choose another name.`);
  };
  if (await dialog(`New ${noun}`, field("Name", name, "Letters, digits, hyphens and underscores."), { label: "Create", submit })) {
    if (!editors.get(path())?.dirty) {
      editors.set(path(), new Editor(path()));
      editors.get(path()).take({ version: null, text: "", value, findings: [] });
    }
    location.hash = hash({ file: path() });
  }
}

/** The paths in a folder, with those of files that are yet to be saved. */
export const pathsToShow = (folder) =>
  [...new Set([...pathsIn(folder), ...[...editors.keys()].filter((path) => folderOf(path) === folder && editors.get(path).dirty)])];

/** A link for a menu of files, marked with the worst of the file's findings. */
export function fileLink(path, current) {
  const own = draft.findings.filter(({ file }) => file === path || file.startsWith(path.replace(/\.ya?ml$/i, "/")));
  const tone = own.some(({ severity }) => severity === "error") ? "bad" : "warn";
  return h("a", { href: hash({ file: path }), "aria-current": path === current && "page" },
    h("span.grow", stem(path)), path !== current && editors.get(path)?.dirty && badge("unsaved", "info"), own.length > 0 && badge(own.length, tone));
}

class Editor {
  constructor(path) {
    this.path = path;
    this.element = h("form.editor.card.stack", { onsubmit: action(() => this.save()), oninput: () => this.mark() });
  }

  get formChanged() {
    return Boolean(this.file) && (this.file.version === null || JSON.stringify(this.value) !== this.saved);
  }

  get textChanged() {
    return Boolean(this.file) && this.text !== this.file.text;
  }

  get dirty() {
    return this.formChanged || this.textChanged;
  }

  take(file) {
    Object.assign(this, { file, value: file.value, saved: JSON.stringify(file.value), text: file.text, problem: null });
  }

  async fetch() {
    const found = await call("GET", FILE + url`?path=${this.path}`);
    update(found.draft);
    return found.file;
  }

  async load() {
    this.take(await this.fetch());
  }

  async save() {
    if (!editable || !this.dirty) return;
    const [sent, text] = [JSON.stringify(this.value), this.text];
    const change = this.textChanged ? { text } : { value: this.value };
    let version;
    try {
      ({ version } = await call("PUT", FILE, { path: this.path, version: this.file.version, ...change }));
    } catch (error) {
      if (!(error instanceof Failure) || error.status === 401) throw error;
      this.problem = error;
      this.draw().scrollIntoView({ block: "start" });
      return;
    }
    Object.assign(this, { file: { ...this.file, version, text }, saved: sent, problem: null });
    const file = await this.fetch();
    if (!this.dirty) this.take(file); // What was typed meanwhile stays, as a further change.
    this.draw();
    toast(`Saved ${this.path}.`, "good");
    changes.dispatchEvent(new Event("saved"));
  }

  async remove() {
    const { version } = this.file;
    const submit = () => version && call("DELETE", FILE + url`?path=${this.path}&version=${version}`);
    if (await dialog(`Delete ${this.path}?`, h("p", "This cannot be undone here."), { label: "Delete", tone: "danger", submit })) {
      editors.delete(this.path);
      await refresh();
      location.hash = "";
    }
  }

  async reload({ keep = false } = {}) {
    const mine = this.textChanged ? this.text : this.value;
    await this.load();
    this.mine = keep ? mine : null;
    this.draw();
  }

  /** `focus` is the path of keys whose first control gets the focus. Left out, the focus stays where it is. */
  draw(focus) {
    const { activeElement: active } = document;
    const at = focus ? JSON.stringify(focus) : this.element.contains(active) && active.closest("[data-at]")?.dataset.at;
    const titles = [...(this.value ? Object.keys(this.tabs) : []), "YAML"];
    const tab = titles.includes(this.route.tab) ? this.route.tab : titles[0];
    const blocked = tab === "YAML" ? this.formChanged : this.textChanged;
    const redraw = (keys) => this.element.reportValidity() && this.draw(keys ?? []);
    const body = tab === "YAML" ? this.source() : this.tabs[tab](new Form(this.value, [], redraw), this.route, this);
    fill(this.element,
      this.heading(),
      titles.length > 1 && h("nav.tabs", { "aria-label": "Parts of the file" },
        titles.map((title) => h("a", { href: hash({ file: this.path, tab: title }), "aria-current": title === tab && "page" }, title))),
      this.problem && this.refusal(),
      this.mine && h("details", { open: true }, h("summary", "Your version, to copy from"), json(this.mine)),
      blocked && h("p.notice.info", `Save or discard your changes in ${tab === "YAML" ? "the form" : "the YAML"} first.`),
      h(".stack.tight.findings"),
      h("fieldset.stack", { disabled: !editable || blocked }, body));
    this.showFindings();
    this.mark();
    const target = $$("[data-at]", this.element).find((element) => element.dataset.at === at);
    const control = target && ($(".grow :is(input, textarea, select)", target) ?? $("input, textarea, select", target));
    control?.focus();
    if (control && !focus && active.selectionStart != null) control.setSelectionRange?.(active.selectionStart, active.selectionEnd);
    return this.element;
  }

  heading() {
    const isNew = this.file.version === null;
    return h(".row.spread.heading",
      h("div", h("h2", stem(this.path)), h("small.mono", this.path)),
      editable && h(".row",
        h("small.unsaved", "Unsaved changes"),
        !isNew && h("button.quiet.unsaved", { onclick: action(() => this.reload()) }, "Discard"),
        this.path.includes("/") && h("button.quiet", { onclick: action(() => this.remove()) }, "Delete file"),
        h("button.primary", { type: "submit", title: "Ctrl+S" }, "Save")));
  }

  mark() {
    for (const element of $$(".unsaved", this.element)) element.hidden = !this.dirty;
  }

  source() {
    const box = h("textarea.mono.source", { spellcheck: "false", wrap: "off", "aria-label": "YAML", value: this.text, oninput: () => (this.text = box.value) });
    return h("div", { "data-at": '"text"' }, box);
  }

  refusal() {
    const overtaken = this.problem.status === 409 && this.file.version !== null;
    return h(".notice.bad.row.spread", { role: "alert" },
      h("span", this.problem.message, " Nothing was saved, and your changes are still here."),
      overtaken && h("button.small", { onclick: action(() => this.reload({ keep: true })) }, "Load the new version beside mine"));
  }

  /** Each finding goes under the closest control that is shown, or else on top. Once things have moved, all go on top. */
  showFindings() {
    const places = new Map(this.dirty ? [] : $$("[data-at]", this.element).map((element) => [element.dataset.at, element]));
    for (const finding of this.file.findings) {
      const place = finding.at.map((_, cut) => places.get(JSON.stringify(finding.at.slice(0, finding.at.length - cut)))).find(Boolean);
      if (place) place.after(findingNotice(finding));
      else $(".findings", this.element).append(findingNotice(finding, h("strong", `Line ${finding.line}: `)));
    }
  }
}
