// What the frame of the page has to say about indexing and saving.
import { Banner, counted, html, number, useState } from "../shared/ui.js";
import { discard, dismiss, elsewhere, insist, refused, trouble, unsent } from "./outbox.js";
import { nameOf, thumbnailOf } from "./project.js";

export function Totals({ state }) {
  const [waiting, stuck, others] = [unsent.use().length, refused.use().filter((each) => !each.withheld).length, elsewhere.use()];
  const unsaved = [
    waiting && `${number(waiting)} to save`,
    stuck && `${number(stuck)} not saved`,
    others && `${number(others)} unsaved in another tab`,
  ].filter(Boolean);
  return html`<p class="faint">
    ${state.images != null && `${counted(state.images, "image")} · `}
    <span class="tallies">${number(state.taught)} taught · ${number(state.audited)} audited ·${" "}</span>
    <span id="saved">${unsaved.join(", ") || "all saved"}</span>
  </p>`;
}

export function Indexing({ state: { indexing, error, images } }) {
  const { running, done, total, failed, notes } = indexing;
  const [isRead, setRead] = useState(false);
  const isReading = total == null ? done > 0 : done < total;
  return html`
    ${running && html`<p class="faint indexing" role="status">
      <progress max=${total ?? 1} ...${isReading && total ? { value: done } : {}} />
      ${isReading ? `Indexing: ${number(done)}${total ? ` of ${number(total)}` : ""}.` : "Looking over the archive."}
      ${images > 0 && " You can start with the images so far."}
    </p>`}
    ${notes.length > 0 && !isRead && html`<${Banner} kind="status">
      <span>${notes.join(" ")}</span><button onClick=${() => setRead(true)}>Dismiss</button>
    <//>`}
    ${failed > 0 && html`<p class="faint">${counted(failed, "file")} could not be read. The terminal names each.</p>`}
    ${indexing.error && html`<${Banner}>Indexing stopped: ${indexing.error}. Run the command again to resume.<//>`}
    ${error && html`<${Banner}>The model is out of date, though labels are still saved: ${error}.<//>`}
  `;
}

export function Saving({ connection }) {
  const waiting = unsent.use().length + elsewhere.use();
  const cause = trouble.use();
  const refusals = refused.use();
  const kept = waiting
    ? `${counted(waiting, "answer is", "answers are")} kept in this browser, and will be sent when it is back.`
    : !refusals.length && "Everything so far is saved.";
  return html`
    ${connection === "lost" && html`<${Banner}>The server cannot be reached. ${kept}<//>`}
    ${connection === "locked" && waiting > 0 && html`<${Banner}>This page is signed out. ${kept}<//>`}
    ${connection === "replaced" && html`<${Banner}>
      This address now serves another project. ${kept}
      <button onClick=${() => location.reload()}>Open what it serves</button>
    <//>`}
    ${cause && html`<${Banner}>Not saved yet: ${cause}. It will be tried again.<//>`}
    ${refusals.map((each) => html`<${Refused} key=${each.entry.key} refusal=${each} />`)}
  `;
}

function Refused({ refusal }) {
  const { entry, error, isConflict, withheld } = refusal;
  if (withheld) {
    return html`<${Banner}>
      An audit has drawn ${number(withheld)} of these images meanwhile, and only it can label them. The rest are saved.
      <button onClick=${() => dismiss(refusal)}>Dismiss</button>
    <//>`;
  }
  if (!isConflict) {
    return html`<${Banner}>
      ${entry.action === "undo" ? "Nothing was undone" : "An answer was not saved"}: ${error.message}.
      <button onClick=${() => discard(entry)}>Dismiss</button>
    <//>`;
  }
  const found = Object.entries(error.details.found);
  const [[id, theirs]] = found;
  const said = (classId) => (classId == null ? "no label" : `“${nameOf(classId)}”`);
  const what = found.length > 1 ? `changed ${number(found.length)} of these images` : `given this ${said(theirs)}`;
  return html`<${Banner}>
    <img class="thumb small" alt="" src=${thumbnailOf(id)} />
    <span>Someone else has ${what} meanwhile. Yours, ${said(entry.class_id)}, is not saved.</span>
    <button onClick=${() => insist(refusal)}>Use mine</button>
    <button onClick=${() => yieldTo(refusal)}>Keep theirs</button>
  <//>`;
}

/** The images that nobody else touched still get the user's answer. */
function yieldTo(refusal) {
  const { entry, error } = refusal;
  const others = Object.entries(entry.images).filter(([id]) => !(id in error.details.found));
  if (!others.length) return discard(entry);
  entry.images = Object.fromEntries(others);
  return insist({ entry });
}
