// Browse: the whole archive as a grid, to look through and to label many images at once.
import { counted, go, html, Key, number, route, useEffect, useKeys } from "../shared/ui.js";
import { useLayoutEffect, useMemo, useRef, useState, useTop } from "../shared/ui.js";
import { Counts, filterOf, Filters, Likeness } from "./filters.js";
import { Grid, seen } from "./grid.js";
import { useLabels, useListing } from "./listing.js";
import { Opened } from "./opened.js";
import { mark } from "./outbox.js";
import { ClassPicker } from "./picker.js";
import { link, nameOf } from "./project.js";
import { useSelection } from "./selection.js";
import { Undo } from "./undo.js";

const SETTLE_MILLISECONDS = 200;
const OPENED = "opened";

export function Browse({ state, query }) {
  const filter = filterOf(query);
  const connection = link.use();
  const { labelOf, saves } = useLabels();
  const [listing, renew] = useListing(filter);
  const selection = useSelection(listing);
  const { place, sight, setSight } = usePlace(query, listing);
  const [cursor, setCursor] = useState(place);
  useLayoutEffect(() => setCursor({ position: place.position }), [place]);
  const stamp = `${state.started} ${state.version} ${state.draws} ${state.revision} ${saves} ${connection}`;
  useEffect(() => void (sight?.listing === listing && listing.want(sight.start, sight.stop, stamp)), [sight, stamp]);
  const [frame, top] = useTop();
  const counts = useRef();
  counts.current = listing.facts?.counts ?? counts.current;

  const here = { ...filter, at: sight?.top || "" };
  const change = (values) => {
    const next = filterOf({ ...filter, ...values });
    const isSame = JSON.stringify(next) === JSON.stringify(filter);
    go("browse", { ...here, open: query.open }, { replace: true });
    renew(next);
    go("browse", next, { replace: isSame });
  };
  const like = (id) => {
    change({ like: id, text: "", name: "", order: "", class: "", low: "", high: "" });
    setTimeout(toGrid);
  };
  const open = (id) => {
    go("browse", here, { replace: true });
    go("browse", { ...here, open: id }, { mark: OPENED });
  };
  // Closing takes back the step that opening added, or Back would show the image again.
  const close = () => (history.state === OPENED ? history.back() : go("browse", here, { replace: true }));
  const wasOpen = useRef(false);
  useEffect(() => {
    if (wasOpen.current && !query.open) setCursor(({ position }) => ({ position, focus: true, reveal: true }));
    wasOpen.current = Boolean(query.open);
  }, [query.open]);
  // A grid that was listed while the folder was being indexed lacks the rest of it.
  const wasIndexing = useRef(false);
  useEffect(() => {
    if (wasIndexing.current && !state.indexing.running) renew(filter);
    wasIndexing.current = state.indexing.running;
  }, [state.indexing.running]);
  const toGrid = () => setCursor(({ position }) => ({ position, focus: true }));
  const label = (images, classId) => {
    const changed = images.map((each) => [each.id, labelOf(each)]).filter(([, now]) => classId != null || now != null);
    if (!changed.length) return;
    const fields = { images: Object.fromEntries(changed), class_id: classId };
    const count = counted(changed.length, "image");
    if (classId == null) return mark({ action: "clear", ...fields }, { summary: `Cleared ${count}` });
    const unchecked = changed.map(([id]) => id).filter((id) => !seen.has(id));
    const caveat = unchecked.length ? `, ${number(unchecked.length)} of them unseen, and so unchecked` : "";
    mark({ action: "label", ...fields, unchecked }, { summary: `Labelled ${count} “${nameOf(classId)}”${caveat}` });
  };
  const labelSelected = (classId) => {
    label(selection.images(), classId);
    deselect();
  };
  const deselect = () => {
    selection.clear();
    toGrid();
  };
  const atCursor = listing.tileAt(cursor.position);
  const isInSight = !sight || (cursor.position >= sight.top && cursor.position < sight.stop);
  const { size } = selection.chosen;
  useKeys({
    a: selection.all,
    g: () => setCursor({ position: isInSight ? cursor.position : sight.top, focus: true, reveal: true }),
    m: () => atCursor?.guess && like(atCursor.id),
    r: () => listing.facts?.stale && change({}),
    ...(size && { x: () => labelSelected(null), Escape: deselect }),
  });

  const { total, stale, withheld } = listing.facts ?? {};
  const isFiltered = Object.keys(filter).length > 0;
  const clearFilters = () => change(Object.fromEntries(Object.keys(filter).map((key) => [key, ""])));
  return html`<div class="browse" ref=${frame} style=${top}>
    <${Filters} state=${state} filter=${filter} change=${change} onSearched=${() => setTimeout(toGrid)} />
    <div class="row summary">
      ${filter.like && html`<${Likeness} id=${filter.like} onDrop=${() => change({ like: "" })} />`}
      <span role="status">
        <strong id="total">${total != null && counted(total, "image")}</strong>
        ${withheld > 0 && html`<span class="faint"> · ${number(withheld)} left out for the audit</span>`}
      </span>
      ${total > 0 && html`<button class="quiet" onClick=${selection.all}><${Key}>A<//> Select all</button>`}
      ${isFiltered && html`<button class="quiet" onClick=${clearFilters}>Clear filters</button>`}
      ${stale && html`<button class="quiet" onClick=${() => change({})}
        title="Labels, answers or images have changed. The grid keeps its order until you ask.">
        <${Key}>R<//> Refresh order
      </button>`}
      <${Undo} />
    </div>
    <div class="shelf">
      <${Message} listing=${listing} selection=${selection} connection=${connection} />
      <${Grid} listing=${listing} place=${place} cursor=${cursor} setCursor=${setCursor} labelOf=${labelOf}
        selected=${selection.chosen} onSight=${setSight} onAll=${selection.all}
        onPick=${(position, extend) => selection.pick(position, extend, cursor.position)}
        onOpen=${(position) => listing.tileAt(position)?.id && open(listing.tileAt(position).id)} />
    </div>
    ${size > 0 && !selection.isBusy
      ? html`<${Selected} classes=${state.classes} selection=${selection} onLabel=${labelSelected} onDrop=${deselect} />`
      : html`<aside class="side" aria-label="Images by class">
        <${Counts} counts=${counts.current} chosen=${filter.class}
          onChoose=${(value) => change({ class: value })} />
      </aside>`}
    ${query.open && html`<${Opened} id=${query.open} state=${state} listing=${listing} stamp=${stamp}
      labelOf=${labelOf} onLabel=${label} onLike=${like}
      onPlaced=${(position) => setCursor({ position, reveal: true })}
      onShow=${(id) => go("browse", { ...here, open: id }, { replace: true })} onClose=${close} />`}
  </div>`;
}

/** Keeps the grid's scroll and the address's `at` in step. `place` is new whenever the grid must move. */
function usePlace(query, listing) {
  const [sight, setSight] = useState(null);
  const known = useRef({}).current;
  const asked = Math.max(0, Number.parseInt(query.at) || 0);
  const isMoved = asked !== known.asked && asked !== sight?.top;
  if (known.listing !== listing || isMoved) known.place = { position: asked };
  Object.assign(known, { listing, asked });
  useEffect(() => {
    if (sight?.listing !== listing || sight.top === asked) return undefined;
    const next = { ...query, at: sight.top || "" };
    const write = () => route.get().query === query && go("browse", next, { replace: true });
    const timer = setTimeout(write, SETTLE_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [sight, query]);
  return { place: known.place, sight, setSight: (start, stop, top) => setSight({ listing, start, stop, top }) };
}

/** The model's mean scores for some images, if all of them are in hand. */
function meanLikely(images) {
  if (!images.every((image) => image.guess)) return [];
  const sums = new Map();
  for (const { class_id, score } of images.flatMap((image) => image.guess.likely)) {
    sums.set(class_id, (sums.get(class_id) ?? 0) + score / images.length);
  }
  return [...sums].map(([class_id, score]) => ({ class_id, score }));
}

function Selected({ classes, selection, onLabel, onDrop }) {
  const likely = useMemo(() => meanLikely(selection.images()), [selection.chosen]);
  return html`<aside class="side selected" aria-label="Label the selection">
    <h3 role="status">Label ${counted(selection.chosen.size, "image")} as</h3>
    <${ClassPicker} classes=${classes} likely=${likely} onPick=${onLabel} />
    ${[...selection.chosen.keys()].some((id) => !seen.has(id)) && html`<p class="faint">
      A label for an image that has not been on the screen teaches the model, but counts as unchecked.
    </p>`}
    <div class="row">
      <button onClick=${() => onLabel(null)}><${Key}>X<//> Clear labels</button>
      <button onClick=${onDrop}><${Key}>Esc<//> Deselect</button>
    </div>
  </aside>`;
}

function Message({ listing, selection, connection }) {
  const { facts, waiting, error } = listing;
  if (error) return html`<p class="note message" role="alert">These images cannot be shown: ${error.message}.</p>`;
  if (selection.error) return html`<p class="note message" role="alert">Not selected: ${selection.error.message}.</p>`;
  if (selection.isBusy) return html`<p class="panel message" role="status">Selecting…</p>`;
  if (facts?.total) return null;
  const why = facts ? "No image fits these filters." : (waiting ?? "Loading…");
  return html`<p class="panel message" role="status">
    ${connection === "open" || facts ? why : "The images will come when the server is back."}
  </p>`;
}
