// A grid of images that the model puts in one class. The user marks the wrong ones, and confirms the rest.
import { counted, html, Key, useKeys, useState, useTop } from "../shared/ui.js";
import { fileName, nameOf, NONE_OF_THESE, project } from "./project.js";
import { Sheet, useSheet } from "./sheet.js";
import { Undo } from "./undo.js";

const NARROW_PIXELS = 760;

/** As many as fit on the screen at a size at which they can be judged. */
export const gridSize = () => (innerWidth > NARROW_PIXELS ? 18 : 9);

export function Verify({ step, onAnswer }) {
  const { cards } = step;
  const classId = cards[0].class_id;
  const [wrong, setWrong] = useState(step.wrong ?? []);
  const [frame, top] = useTop();
  const sheet = useSheet(cards);
  const { isReady } = sheet;
  const right = sheet.visible.filter((card) => !wrong.includes(card.id));
  const invert = () => setWrong(right.map((card) => card.id));
  const toggle = (id) => setWrong((old) => (old.includes(id) ? old.filter((each) => each !== id) : [...old, id]));
  const confirm = () => {
    const summary = `Confirmed ${counted(right.length, "image")} as “${nameOf(classId)}”`;
    if (isReady) onAnswer(right, { action: "label", class_id: classId }, summary, { wrong });
  };
  const tile = ({ id, source }) => ({
    "aria-label": `${fileName(source)} is wrong`,
    "aria-pressed": String(wrong.includes(id)),
    onClick: () => toggle(id),
  });
  useKeys({ Enter: confirm, i: invert });

  return html`<section class="verify asking" ref=${frame} style=${top} data-purpose="verify" data-ready=${isReady || null}>
    <header>
      <h2>Are these all “${nameOf(classId)}”${project.get().several && classId !== NONE_OF_THESE && ", and nothing else"}?</h2>
      <p class="faint">Mark any that is not, or that you cannot tell. You will be asked about those one by one.
        <span class="hints"> <${Key}>←<//> <${Key}>→<//> move <${Key}>Space<//> mark</span></p>
    </header>
    <${Sheet} sheet=${sheet} title="Mark the wrong ones" tile=${tile} />
    <div class="row actions" data-answers>
      <button class="primary" aria-disabled=${!isReady} onClick=${confirm} title=${isReady ? null : "Every picture must have been on the screen"}>
        <${Key}>Enter<//> ${right.length ? `Confirm ${right.length === cards.length ? "all" : "the other"} ${right.length}` : "Label them one by one"}
      </button>
      <button onClick=${invert}><${Key}>I<//> Invert</button>
      <button onClick=${() => sheet.setEnlarged(true)}><${Key}>Z<//> Enlarge</button>
      <${Undo} />
    </div>
  </section>`;
}
