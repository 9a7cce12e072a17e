// Several pictures side by side, as large as their box allows.
import { Dialog, html, Key, useKeys, useRef, useSize, useState } from "../shared/ui.js";
import { fileName, previewOf } from "./project.js";
import { Watched, Zoomable } from "./viewer.js";

const SMALLEST_TILE_PIXELS = 96;
/** Fewer columns make for fuller rows, and are worth a tile that is this much of the largest. */
const NEARLY = 0.97;

/** The number of columns that makes `count` square tiles largest in a box, and their side. */
function fitted(count, { width, height }) {
  const sides = Array.from({ length: count }, (_, at) => Math.min(width / (at + 1), height / Math.ceil(count / (at + 1))));
  const best = sides.findIndex((side) => side >= NEARLY * Math.max(...sides));
  if (sides[best] >= SMALLEST_TILE_PIXELS) return { columns: best + 1, side: Math.floor(sides[best]) };
  return { columns: Math.max(1, Math.floor(width / SMALLEST_TILE_PIXELS)), side: SMALLEST_TILE_PIXELS };
}

/** What a person has seen of some images. It `isReady` once each has been on the screen, or has no picture. */
export function useSheet(images) {
  const [shown, setShown] = useState({});
  const [isEnlarged, setEnlarged] = useState(false);
  return {
    images,
    isEnlarged,
    setEnlarged,
    isReady: images.every((each) => each.id in shown),
    visible: images.filter((each) => shown[each.id] !== false),
    note: (id, isSeen) => setShown((old) => ({ ...old, [id]: isSeen })),
  };
}

/** `tile` gives an image's attributes. By default a click enlarges it, as Z does. */
export function Sheet({ sheet: { images, note, isEnlarged, setEnlarged }, title, tile = () => ({}) }) {
  const [cursor, setCursor] = useState(0);
  const tiles = useRef();
  const { columns, side } = fitted(images.length, useSize(tiles));
  const within = (at) => Math.max(0, Math.min(images.length - 1, at));
  const move = (by) => () => {
    const isInside = tiles.current.contains(document.activeElement);
    tiles.current.children[within(cursor + (isInside ? by : 0))].focus();
  };
  const arrows = { ArrowLeft: move(-1), ArrowRight: move(1), ArrowUp: move(-columns), ArrowDown: move(columns) };
  useKeys({ ...arrows, z: () => setEnlarged(true) });

  const draw = (image, at) => {
    const { onClick = () => setEnlarged(true), ...others } = tile(image);
    const click = () => {
      setCursor(at);
      onClick();
    };
    return html`<button key=${image.id} class="check" data-id=${image.id} title=${image.source} onClick=${click}
      aria-label=${fileName(image.source)} tabindex=${at === cursor ? 0 : -1} onFocus=${() => setCursor(at)} ...${others}>
      <${Watched} src=${previewOf(image.id)} onSeen=${() => note(image.id, true)} onMissing=${() => note(image.id, false)} />
    </button>`;
  };
  return html`
    <div class="checks" ref=${tiles} role="group" aria-label=${title} style=${{ "--columns": columns, "--side": `${side}px` }}>
      ${images.map(draw)}
    </div>
    ${isEnlarged && html`<${Enlarged} image=${images[cursor]} onStep=${(by) => setCursor(within(cursor + by))}
      onClose=${() => setEnlarged(false)} />`}`;
}

function Enlarged({ image, onStep, onClose }) {
  useKeys({ p: () => onStep(-1), n: () => onStep(1) }, { inDialog: true });
  return html`<${Dialog} wide title=${fileName(image.source)} onClose=${onClose}>
    <div class="opened">
      <${Zoomable} inDialog key=${image.id} id=${image.id} alt=${fileName(image.source)} />
      <div class="row steps actions">
        <button data-repeats onClick=${() => onStep(-1)}><${Key}>P<//> Previous</button>
        <button data-repeats onClick=${() => onStep(1)}><${Key}>N<//> Next</button>
      </div>
    </div>
  <//>`;
}
