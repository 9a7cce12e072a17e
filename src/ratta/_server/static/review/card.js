// One image or one burst, and the choice of its class.
import { counted, html, Key, Picture, useKeys, useState, useTop } from "../shared/ui.js";
import { ClassPicker } from "./picker.js";
import { fileName, nameOf, thumbnailOf } from "./project.js";
import { Sheet, useSheet } from "./sheet.js";
import { Undo } from "./undo.js";
import { Zoomable } from "./viewer.js";

const GRACE_MILLISECONDS = 300;

export function Card({ step, classes, onAnswer }) {
  const [card] = step.cards;
  const [isShown, setShown] = useState(false);
  const burst = useSheet(card.frames ?? []);
  const isSeen = card.frames ? burst.isReady && burst.visible.length > 0 : isShown;
  const [shownAt] = useState(() => performance.now());
  const [frame, top] = useTop();
  const label = (classId) => onAnswer([card], { action: "label", class_id: classId }, `Labelled “${nameOf(classId)}”`);
  // An image with no picture can be skipped too, but not by a key that was meant for the one before.
  const skip = () => (isSeen || performance.now() - shownAt > GRACE_MILLISECONDS) && onAnswer([card], { action: "skip" }, "Skipped");
  useKeys({ s: skip });
  return html`<div class="deck asking" ref=${frame} style=${top} data-purpose=${card.purpose} data-ready=${isSeen || null}>
    <figure>
      ${card.frames
        ? html`<${Sheet} sheet=${burst} title="The frames of the burst" />`
        : html`<${Zoomable} id=${card.id} alt=${fileName(card.source)} onSeen=${() => setShown(true)} />`}
      <figcaption title=${card.source}>
        ${fileName(card.source)}${card.frames && `, in a burst of ${counted(card.frames.length, "frame")} that take one answer`}
      </figcaption>
    </figure>
    <section aria-label="Your answer">
      <h2>What is this?</h2>
      <p class="faint why">${step.isMarked ? `You did not confirm it as “${nameOf(card.class_id)}”.` : card.reason}</p>
      <${ClassPicker} classes=${classes} likely=${card.likely} isReady=${isSeen} onPick=${label} />
      <div class="row actions" data-answers><button onClick=${skip}><${Key}>S<//> Skip</button><${Undo} /></div>
      ${card.similar && html`<${Similar} images=${card.similar} />`}
    </section>
  </div>`;
}

function Similar({ images }) {
  return html`<div class="alike">
    <h3>Your labelled images most like it</h3>
    ${!images.length && html`<p class="faint">They will appear here once you have labelled some.</p>`}
    <div class="similar">
      ${images.map((each) => html`<figure key=${each.id}>
        <${Picture} src=${thumbnailOf(each.id)} /><figcaption>${nameOf(each.class_id)}</figcaption>
      </figure>`)}
    </div>
  </div>`;
}
