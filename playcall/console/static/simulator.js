// Plays the customer and the human agent against a profile of the saved draft.

import { Assist } from "./assist.js";
import { fill, h, newId } from "./dom.js";
import { draft } from "./draft.js";
import { jsonField } from "./forms.js";
import { call, follow, path } from "./net.js";
import { Transcript } from "./transcript.js";
import { action, empty, explain, field, select, submitOnEnter } from "./ui.js";

const scene = { profile: "default", language: "", parameters: {} };
const stage = h("div", h(".card", empty("Play both sides of a conversation",
  "It has no bot and no ticket, and it sends no webhook and counts in no figure. Tools are real: a write that you confirm is really sent.")));
let stop = () => {};

/** A simulation that is under way lasts while files are edited. */
export function simulator() {
  const setting = (key) => ({ value: scene[key], oninput: ({ target }) => (scene[key] = target.value) });
  return h(".stack",
    h("form.card.scene", { onsubmit: action(begin) },
      field("Profile", select(draft.release.profiles, setting("profile"))),
      field("Language", h("input", { ...setting("language"), placeholder: draft.release.agent.language })),
      jsonField("Session parameters", scene.parameters, (value) => (scene.parameters = value)),
      h("button.primary", { type: "submit" }, "Start simulation")),
    stage);
}

async function begin() {
  const { conversation, token } = await call("POST", "/console/api/draft/simulations", scene);
  const here = path`/v1/conversations/${conversation}`;
  const [log, side, leaving] = [h(".transcript", { "aria-label": "Simulation" }), h(".tall"), new AbortController()];
  const onChoose = (text) => call("POST", `${here}/turns`, { id: newId(), text }, { token }).catch(explain);
  const transcript = new Transcript(log, { own: ["person"], onChoose });
  const [customer, asCustomer] = speaker("As the customer", `${here}/turns`, token);
  const [person, asPerson] = speaker("As the human agent", `${here}/companion/replies`, token);
  log.append(empty("Begin as the customer"));
  stop();
  fill(stage, h(".halves", h("section.card.stack.tall", log, asCustomer, asPerson), side));
  const useReply = (text) => {
    person.value = text;
    person.focus();
  };
  const assist = new Assist(side, conversation, { token, useReply });
  stop = () => (leaving.abort(), assist.close());
  follow(`${here}/messages/stream`, ({ event, data }) => event === "message" && transcript.add(data), { token, signal: leaving.signal }).catch(explain);
  customer.focus();
}

function speaker(label, url, token) {
  const box = submitOnEnter(h("textarea", { rows: 1, dir: "auto", required: true }));
  const send = async () => {
    const text = box.value;
    await call("POST", url, { id: newId(), text }, { token });
    if (box.value === text) box.value = "";
  };
  return [box, h("form.composer", { onsubmit: action(send) }, h(".grow", field(label, box)), h("button", { type: "submit", "aria-label": `Send ${label.toLowerCase()}` }, "Send"))];
}
