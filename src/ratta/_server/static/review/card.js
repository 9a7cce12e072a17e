// One image, and the choice of its class.
import { html, Key, Picture, useKeys, useState, useTop } from "../shared/ui.js";
import { ClassPicker } from "./picker.js";
import { fileName, nameOf, thumbnailOf } from "./project.js";
import { Undo } from "./undo.js";
import { Zoomable } from "./viewer.js";

const GRACE_MILLISECONDS = 300;

export function Card({ step, classes, onAnswer }) {
  const [card] = step.cards;
  const [isSeen, setSeen] = useState(false);
  const [shownAt] = useState(() => performance.now());
  const [frame, top] = useTop();
  const label = (classId) => onAnswer([card], { action: "label", class_id: classId }, `Labelled “${nameOf(classId)}”`);
  // An image with no picture can be skipped too, but not by a key that was meant for the one before.
  const skip = () => (isSeen || performance.now() - shownAt > GRACE_MILLISECONDS) && onAnswer([card], { action: "skip" }, "Skipped");
  useKeys({ s: skip });
  return html`<div class="deck asking" ref=${frame} style=${top} data-purpose=${card.purpose} data-ready=${isSeen || null}>
    <figure>
      <${Zoomable} id=${card.id} alt=${fileName(card.source)} onSeen=${() => setSeen(true)} />
      <figcaption title=${card.source}>${fileName(card.source)}</figcaption>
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
