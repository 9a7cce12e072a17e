// A grid that draws only the rows in sight, with one tile, the cursor, that takes the keyboard's focus.
import { html, isShortcut, percent, useLayoutEffect, useRef, useSize, useState } from "../shared/ui.js";
import { fileName, nameOf, NONE_OF_THESE, thumbnailOf } from "./project.js";
import { Watched } from "./viewer.js";

const TILE_PIXELS = 150;
const LEAST_COLUMNS = 3;
const CAPTION_PIXELS = 30;
const SPARE_ROWS = 2;

/** The ids of the images that Browse has had on the screen. A label for any other is stored as unchecked. */
export const seen = new Set();

/** What a tile says: { kind, text, figure }. `label` is the one that it has now. */
export function verdict({ id, drawn, unchecked, guess }, label) {
  if (!id) return { kind: "held", text: "Withheld or gone" };
  if (label != null && drawn) return { kind: "held", text: nameOf(label), figure: "audited" };
  if (label != null && unchecked) return { kind: "unchecked", text: nameOf(label), figure: "unchecked" };
  if (label != null) return { kind: "given", text: nameOf(label), figure: "✓" };
  if (drawn || !guess) return { kind: "held", text: "Hidden for the audit" };
  if (guess.class_id === NONE_OF_THESE) return { kind: "misfit", text: "Fits no class", figure: percent(guess.score) };
  if (guess.fits_none) return { kind: "misfit", text: nameOf(guess.class_id), figure: "or none?" };
  return { kind: "guessed", text: nameOf(guess.class_id), figure: percent(guess.score), share: guess.score };
}

export function inWords({ kind, text, figure }) {
  if (kind === "given") return `${text}, labelled by a person`;
  return figure ? `${text}, ${figure}` : text;
}

/**
 * `place` is { position }, to bring to the top, and `cursor` is { position, reveal, focus }. Each acts when it is
 * a new object. `onSight` is given the range in sight and the position at the top. `onPick` is given a position
 * and whether to extend the selection to it.
 */
export function Grid({ listing, place, cursor, setCursor, labelOf, selected, onSight, onPick, onOpen, onAll }) {
  const scroller = useRef();
  const hasFocus = useRef(false);
  const box = useSize(scroller);
  const [topRow, setTopRow] = useState(0);
  const top = useRef(place.position);
  const total = listing.facts?.total ?? 0;
  const columns = Math.max(LEAST_COLUMNS, Math.floor(box.width / TILE_PIXELS));
  const width = box.width / columns;
  const height = Math.round(width) + CAPTION_PIXELS;
  const rowOf = (position) => Math.floor(position / columns);
  const rowsInSight = Math.ceil(box.height / height);
  const start = Math.max(0, topRow - SPARE_ROWS) * columns;
  const stop = (topRow + rowsInSight + 1 + SPARE_ROWS) * columns;
  const current = Math.min(cursor.position, total - 1);

  const scrolled = () => {
    if (!total || !box.width) return;
    const row = Math.floor((scroller.current.scrollTop + 1) / height);
    if (row !== rowOf(top.current)) top.current = row * columns;
    setTopRow(row);
  };
  useLayoutEffect(() => void (top.current = place.position), [place]);
  useLayoutEffect(() => {
    scroller.current.scrollTop = rowOf(top.current) * height;
    setTopRow(rowOf(top.current));
    scrolled();
  }, [place, height, columns, total > 0]);
  useLayoutEffect(() => {
    const view = scroller.current;
    const y = rowOf(current) * height;
    if (cursor.reveal) view.scrollTop = Math.min(y, Math.max(view.scrollTop, y + height - box.height));
    hasFocus.current ||= Boolean(cursor.focus);
    scrolled();
  }, [cursor]);
  useLayoutEffect(() => {
    const tile = scroller.current.querySelector('[tabindex="0"]');
    if (hasFocus.current && document.activeElement !== tile) tile?.focus({ preventScroll: true });
  });
  useLayoutEffect(() => void (box.width && onSight(start, stop, top.current)), [start, stop, listing, box]);

  const press = (event) => {
    const page = Math.max(1, rowsInSight - 1) * columns;
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns };
    const step = { ...steps, PageUp: -page, PageDown: page, Home: -total, End: total }[event.key];
    if (event.altKey) return;
    if (step) {
      const position = Math.max(0, Math.min(total - 1, current + step));
      if (event.shiftKey) onPick(position, true);
      setCursor({ position, reveal: true });
    } else if (event.key === " ") onPick(current, event.shiftKey);
    else if (event.key === "Enter") onOpen(current);
    else if (isShortcut(event, "a")) onAll();
    else return;
    event.preventDefault();
  };
  const click = (position) => (event) => {
    setCursor({ position, focus: true });
    if (event.target.closest(".answer")) onOpen(position);
    else onPick(position, event.shiftKey);
  };

  const positions = Array.from({ length: Math.max(0, Math.min(stop, total) - start) }, (_, at) => start + at);
  // The cursor's tile stays when it is scrolled away, or the focus would be lost with it.
  if (total && current < start) positions.unshift(current);
  else if (current >= stop) positions.push(current);
  const draw = (position) => {
    const tile = listing.tileAt(position);
    const said = tile && verdict(tile, tile.id && labelOf(tile));
    const style = { width, height, left: (position % columns) * width, top: rowOf(position) * height };
    return html`<div key=${position} role="option" class="tile ${said?.kind ?? ""}" data-id=${tile?.id}
      style=${Object.entries(style).map(([name, pixels]) => `${name}:${pixels}px`).join(";")}
      tabindex=${position === current ? 0 : -1} aria-posinset=${position + 1} aria-setsize=${total}
      aria-selected=${String(selected.has(tile?.id))} aria-disabled=${said?.kind === "held" ? "true" : null}
      aria-label=${said ? `${fileName(tile.source)}: ${inWords(said)}` : "Loading"} title=${tile?.source}
      onClick=${click(position)} onDblClick=${() => onOpen(position)}>
      ${tile?.id
        ? html`<${Watched} key=${tile.id} src=${thumbnailOf(tile.id)} decoding="async" onSeen=${() => seen.add(tile.id)} />`
        : html`<span class="thumb" />`}
      <span class="answer" style=${{ "--share": percent(said?.share ?? 0) }}
        title=${said && `${inWords(said)}. Click for the evidence.`}>
        <span class="name">${said?.text}</span><span class="figure">${said?.figure}</span>
      </span>
    </div>`;
  };
  return html`<div class="scroller" ref=${scroller} onScroll=${scrolled}>
    <div role="listbox" aria-label="Images" aria-multiselectable="true" onKeyDown=${press}
      onfocusin=${() => (hasFocus.current = true)} onfocusout=${() => (hasFocus.current = false)}
      style=${{ height: `${Math.ceil(total / columns) * height}px` }}>
      ${box.width > 0 && positions.map(draw)}
    </div>
  </div>`;
}
