// A grid of images that the model puts in one class. The user marks the wrong ones, and confirms the rest.
import { counted, Dialog, html, Key, useKeys, useLayoutEffect, useRef, useState, useTop } from "../shared/ui.js";
import { fileName, nameOf, NONE_OF_THESE, previewOf, project } from "./project.js";
import { Undo } from "./undo.js";
import { Watched, Zoomable } from "./viewer.js";

const NARROW_PIXELS = 760;
const LARGEST_TILE_PIXELS = 340;
const SMALLEST_TILE_PIXELS = 96;

/** As many as fit on the screen at a size at which they can be judged. */
export const gridSize = () => (innerWidth > NARROW_PIXELS ? 18 : 9);

/** The number of columns that makes `count` square tiles largest in a box, and their side. */
function fitted(count, { width, height }) {
  const sideWith = (columns) => Math.min(width / columns, height / Math.ceil(count / columns), LARGEST_TILE_PIXELS);
  const columns = Array.from({ length: count }, (_, at) => at + 1).reduce((a, b) => (sideWith(b) >= sideWith(a) ? b : a));
  if (sideWith(columns) >= SMALLEST_TILE_PIXELS) return { columns, side: Math.floor(sideWith(columns)) };
  return { columns: Math.max(1, Math.floor(width / SMALLEST_TILE_PIXELS)), side: SMALLEST_TILE_PIXELS };
}

export function Verify({ step, onAnswer }) {
  const { cards } = step;
  const classId = cards[0].class_id;
  const [wrong, setWrong] = useState(step.wrong ?? []);
  const [shown, setShown] = useState({}); // By id: true once seen, and false if it has no picture.
  const [cursor, setCursor] = useState(0);
  const [isEnlarged, setEnlarged] = useState(false);
  const [box, setBox] = useState({ width: 0, height: 0 });
  const [frame, top] = useTop();
  const tiles = useRef();
  const { columns, side } = fitted(cards.length, box);
  useLayoutEffect(() => {
    const element = tiles.current;
    const observer = new ResizeObserver(() => setBox({ width: element.clientWidth, height: element.clientHeight }));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);

  const isReady = cards.every((card) => card.id in shown);
  const right = cards.filter((card) => shown[card.id] !== false && !wrong.includes(card.id));
  const note = (id, isSeen) => () => setShown((old) => ({ ...old, [id]: isSeen }));
  const toggle = (id) => setWrong((old) => (old.includes(id) ? old.filter((each) => each !== id) : [...old, id]));
  const confirm = () => {
    const summary = `Confirmed ${counted(right.length, "image")} as “${nameOf(classId)}”`;
    if (isReady) onAnswer(right, { action: "label", class_id: classId }, summary, { wrong });
  };
  const move = (by) => () => {
    const isInside = tiles.current.contains(document.activeElement);
    tiles.current.children[Math.max(0, Math.min(cards.length - 1, cursor + (isInside ? by : 0)))].focus();
  };
  const arrows = { ArrowLeft: move(-1), ArrowRight: move(1), ArrowUp: move(-columns), ArrowDown: move(columns) };
  useKeys({ ...arrows, Enter: confirm, z: () => setEnlarged(true), i: () => setWrong(right.map((card) => card.id)) });

  const current = cards[cursor];
  return html`<section class="verify asking" ref=${frame} style=${top} data-purpose="verify" data-ready=${isReady || null}>
    <header>
      <h2>Are these all “${nameOf(classId)}”${project.get().several && classId !== NONE_OF_THESE && ", and nothing else"}?</h2>
      <p class="faint">Mark any that is not, or that you cannot tell. You will be asked about those one by one.
        <span class="hints"> <${Key}>←<//> <${Key}>→<//> move <${Key}>Space<//> mark</span></p>
    </header>
    <div class="checks" ref=${tiles} role="group" aria-label="Mark the wrong ones"
      style=${{ "--columns": columns, "--side": `${side}px` }}>
      ${cards.map((card, at) => html`<button key=${card.id} class="check" data-id=${card.id} title=${card.source}
        aria-label=${`${fileName(card.source)} is wrong`} aria-pressed=${String(wrong.includes(card.id))}
        tabindex=${at === cursor ? 0 : -1} onFocus=${() => setCursor(at)} onClick=${() => (setCursor(at), toggle(card.id))}>
        <${Watched} src=${previewOf(card.id)} onSeen=${note(card.id, true)} onMissing=${note(card.id, false)} />
      </button>`)}
    </div>
    <div class="row actions" data-answers>
      <button class="primary" aria-disabled=${!isReady} onClick=${confirm} title=${isReady ? null : "Every picture must have been on the screen"}>
        <${Key}>Enter<//> ${right.length ? `Confirm ${right.length === cards.length ? "all" : "the other"} ${right.length}` : "Label them one by one"}
      </button>
      <button onClick=${() => setWrong(right.map((card) => card.id))}><${Key}>I<//> Invert</button>
      <button onClick=${() => setEnlarged(true)}><${Key}>Z<//> Enlarge</button>
      <${Undo} />
    </div>
    ${isEnlarged && html`<${Dialog} wide title=${fileName(current.source)} onClose=${() => setEnlarged(false)}>
      <div class="opened"><${Zoomable} inDialog id=${current.id} alt=${fileName(current.source)} /></div>
    <//>`}
  </section>`;
}
