// The latest thing that this tab did, in any view, and the button that takes it back.
import { html, Key, Picture } from "../shared/ui.js";
import { done, refused, takeBack } from "./outbox.js";
import { thumbnailOf } from "./project.js";

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}`;

export function Undo() {
  const last = done.use().at(-1);
  const isRefused = refused.use().some((each) => each.entry === last?.entry && !each.withheld);
  return html`<span class="last" data-answers>
    <button disabled=${!last} onClick=${takeBack}><${Key}>U<//> Undo</button>
    ${last?.imageId && html`<${Picture} class="thumb small" src=${thumbnailOf(last.imageId)} />`}
    <span class="faint" role="status" title=${last?.summary}>${last && `${isRefused ? "Not saved: " : ""}${sentence(last.summary)}`}</span>
  </span>`;
}
