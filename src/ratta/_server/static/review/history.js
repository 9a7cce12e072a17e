// History: every change to the project, by anyone, and the way to undo it.
import { get } from "../shared/api.js";
import { address, Banner, html, number, Picture, useLoaded, useState } from "../shared/ui.js";
import { change, unsent } from "./outbox.js";
import { link, nameOf, thumbnailOf } from "./project.js";
import { sentence } from "./undo.js";

const when = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function History({ state, query }) {
  const asked = query.before ? { before: query.before } : {};
  const { value, error } = useLoaded(() => get("api/history", asked), [state.revision, query.before, link.use()]);
  const [refusal, setRefusal] = useState(null);
  const isHeld = unsent.use().length > 0;
  if (!value) return html`<p class="panel">${error ? `No history yet: ${error.message}.` : "Fetching the history…"}</p>`;

  const undo = ({ id, undone }) => {
    setRefusal(null);
    if (!isHeld) change("api/undo", { change: id, redo: undone }).catch((cause) => setRefusal({ id, cause }));
  };
  const earliest = value.at(-1);
  return html`<section class="panel">
    <h2>History</h2>
    <p class="faint">Every change, the latest first. An undo can be undone too, so nothing here is ever lost.</p>
    <ol class="history">
      ${value.map((each) => html`<li key=${each.id} class=${each.undone ? "undone" : ""}>
        <div>
          <p>${sentence(each.summary)}</p>
          <p class="faint">${number(each.id)} · ${when(each.time)} · ${each.who}${each.undone && " · undone"}</p>
        </div>
        <${Pictures} images=${each.images} />
        ${!each.is_first && html`<button aria-disabled=${isHeld} aria-label=${`${each.undone ? "Redo" : "Undo"} change ${each.id}`}
          onClick=${() => undo(each)}>${each.undone ? "Redo" : "Undo"}</button>`}
        ${refusal?.id === each.id && html`<${Banner}>Nothing was changed: ${refusal.cause.message}.<//>`}
      </li>`)}
    </ol>
    <div class="row">
      ${query.before && html`<a href=${address("history")}>The latest changes</a>`}
      ${earliest && !earliest.is_first && html`<a href=${address("history", { before: earliest.id })}>Earlier changes</a>`}
    </div>
  </section>`;
}

function Pictures({ images }) {
  const names = new Set(images.filter((each) => each.class_id != null).map((each) => nameOf(each.class_id)));
  return html`<div class="pictures">
    <span class="faint">${[...names].join(", ")}</span>
    ${images.map(({ id }) => html`<a key=${id} href=${address("browse", { open: id })}>
      <${Picture} src=${thumbnailOf(id)} alt="Open this image" loading="lazy" />
    </a>`)}
  </div>`;
}
