// The draft of the agent, which all the authors' pages show: its files, its findings and its Deploy button.

import { $, fill, h, pageData } from "./dom.js";
import { Failure, call } from "./net.js";
import { action, badge, dialog, empty, toast } from "./ui.js";

export const { editable } = pageData;

/** `release` is null while there are errors. `outline` is the last one that there was. */
export const draft = { paths: [], findings: [], deployed: true, release: null, outline: null };

export const stem = (path) => path.split("/").at(-1).replace(/\.ya?ml$/i, "");
export const folderOf = (path) => path.split("/").slice(0, -1).join("/");
export const pathsIn = (folder) => draft.paths.filter((path) => folderOf(path) === folder);
export const namesIn = (folder) => pathsIn(folder).map(stem);
export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const hash = (values) => `#${new URLSearchParams(values)}`;
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

/** Load the draft, then call `show` now and whenever the address changes. */
export async function start(show) {
  try {
    update(await call("GET", "/console/api/draft"));
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    fill($("#page"), h(".card", empty("There is no agent to show", error.message)));
    return;
  }
  const shown = () => Promise.resolve(show(route())).catch((error) => {
    if (!(error instanceof Failure)) throw error;
    toast(error.message, "bad");
  });
  addEventListener("hashchange", shown);
  await shown();
}

export async function refresh() {
  update(await call("GET", "/console/api/draft"));
}

export function update(fresh) {
  Object.assign(draft, fresh, { outline: fresh.release ?? draft.outline });
  const errors = draft.findings.filter((finding) => finding.severity === "error").length;
  const warnings = draft.findings.length - errors;
  const tally = [errors && count(errors, "error"), warnings && count(warnings, "warning")].filter(Boolean).join(", ");
  fill($("#draft"),
    draft.outline && h("span.muted", draft.outline.agent.name),
    tally && h(`button.small.${errors ? "danger" : ""}`, { onclick: showFindings }, tally),
    !editable ? badge("Deployed release, read-only") : draft.deployed ? badge("Deployed", "good") : badge("Draft, not deployed", "info"),
    draft.release && !draft.deployed && h("button.small.primary", { onclick: action(deploy) }, "Deploy"));
}

export function findingNotice({ severity, message, mend }, place) {
  return h(`p.finding.notice.${severity === "error" ? "bad" : "warn"}`, place, withCode(message), mend && h("span.muted", " ", withCode(mend)));
}

const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

/** For a page that cannot work until the draft is free of errors. */
export function broken() {
  return h(".card.stack", empty("The draft has errors", "Mend them, then come back."), findingList("error"));
}

function findingList(severity) {
  return draft.findings.filter((finding) => !severity || finding.severity === severity).map((finding) => {
    const place = `${finding.file}:${finding.line}`;
    const attributes = { href: `/console/playbooks${hash({ file: finding.file })}`, onclick: () => $("dialog")?.close() };
    return findingNotice(finding, [draft.paths.includes(finding.file) ? h("a", attributes, place) : place, " "]);
  });
}

function showFindings() {
  dialog("What the check found", findingList(), { label: "" });
}

async function deploy() {
  const release = draft.release.id;
  const text = h("p", "New conversations of customers will begin on the saved draft. Those under way stay on their release.");
  const submit = () => call("POST", "/console/api/draft/deploy", { release });
  if (await dialog("Deploy the draft?", text, { label: "Deploy", submit })) toast("Deployed.", "good");
  await refresh();
}
