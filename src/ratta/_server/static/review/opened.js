// One image of Browse, at full size, with its evidence.
import { get, request } from "../shared/api.js";
import { address, Dialog, Drawn, html, Key, number, percent } from "../shared/ui.js";
import { useEffect, useKeys, useLayoutEffect, useLoaded, useMemo, useRef, useState } from "../shared/ui.js";
import { inWords, seen, verdict } from "./grid.js";
import { tick } from "./listing.js";
import { takeBack } from "./outbox.js";
import { ClassPicker } from "./picker.js";
import { fileName, imageOf, isSame, link, nameOf } from "./project.js";
import { Undo } from "./undo.js";
import { Zoomable } from "./viewer.js";

async function load(id, listing) {
  const askedAt = tick();
  const reply = await get("api/browse/evidence", { image: id, listing: listing.key });
  return { ...reply, id, tile: reply.tile && { ...reply.tile, askedAt } };
}

/** The nearest tile with an image, one way or the other. */
function neighbour(listing, position, step) {
  if (position == null) return undefined;
  const tile = listing.tileAt(position + step);
  return tile && !tile.id ? neighbour(listing, position + step, step) : tile;
}

export function Opened({ id, state, listing, stamp, labelOf, onLabel, onPlaced, onShow, onLike, onClose }) {
  const body = useRef();
  const [seenId, setSeenId] = useState(null);
  const [isHeatOn, setHeatOn] = useState(false);
  const isAway = link.use() !== "open";
  const { value, error } = useLoaded(() => load(id, listing), [id, stamp, listing.key]);
  const reply = value?.id === id ? value : {};
  const listed = listing.tiles().find((each) => each.id === id);
  const tile = reply.tile && !(listed?.askedAt > reply.tile.askedAt) ? reply.tile : listed;
  const position = listed?.position ?? reply.position;
  const isPlaced = position != null && Boolean(listing.facts);
  const previous = neighbour(listing, position, -1);
  const next = neighbour(listing, position, 1);
  const label = tile && labelOf(tile);
  const said = tile && verdict(tile, label);
  const isFree = Boolean(said) && said.kind !== "held";
  // What the number keys mean must not change while the model learns.
  const likely = useMemo(() => tile?.guess?.likely, [id, Boolean(tile?.guess)]);
  useLayoutEffect(() => void (isPlaced && onPlaced(position)), [position, isPlaced]);
  useEffect(() => void (next && Object.assign(new Image(), { src: imageOf(next.id) })), [next?.id]);

  const show = (other) => () => other && onShow(other.id);
  const unlessZoomed = (action) => () => body.current.querySelector(".zoomed") || action();
  const clear = () => isFree && label != null && onLabel([tile], null);
  const like = () => isFree && onLike(id);
  const toggleHeat = () => setHeatOn(!isHeatOn);
  const arrows = { ArrowLeft: unlessZoomed(show(previous)), ArrowRight: unlessZoomed(show(next)) };
  useKeys({ ...arrows, p: show(previous), n: show(next), x: clear, m: like, w: toggleHeat, u: takeBack }, { inDialog: true });

  const name = tile ? fileName(tile.source) : "Image";
  const isCurrent = isSame(reply.tile?.label, label);
  return html`<${Dialog} wide title=${name} onClose=${onClose}>
    <div class="opened" ref=${body}>
      <div class="deck">
        <figure>
          <${Zoomable} inDialog key=${id} id=${id} alt=${name} onSeen=${() => (seen.add(id), setSeenId(id))} />
          ${isHeatOn && isFree && html`<${Heat} key=${id} id=${id} />`}
          <figcaption>${[tile?.source, reply.site, reply.taken].filter(Boolean).join(" · ")}</figcaption>
        </figure>
        <section aria-label="Its label">
          <div class="row steps">
            <button data-repeats aria-disabled=${!previous} onClick=${show(previous)}><${Key}>←<//> Previous</button>
            <span class="faint">${isPlaced && `${number(position + 1)} of ${number(listing.facts.total)}`}</span>
            <button data-repeats aria-disabled=${!next} onClick=${show(next)}>Next <${Key}>→<//></button>
          </div>
          ${said && html`<p class="verdict ${said.kind}" role="status">${inWords(said)}</p>`}
          ${label != null && tile.guess && !isSame(tile.guess.class_id, label) && html`<p class="faint">
            The model would say ${nameOf(tile.guess.class_id)}, ${percent(tile.guess.score)}.
          </p>`}
          ${said && !isFree && html`<p>
            An audit drew this image at random. So that it stays fair, the model's answer is hidden, and the image
            is labelled only <a href=${address("audit")}>in the audit</a>.
            ${label != null && html` To give another answer, undo this one under <a href=${address("history")}>History</a>.`}
          </p>`}
          ${isFree && html`
            <${ClassPicker} inDialog key=${`${id} ${label}`} label=${label} classes=${state.classes} likely=${likely} isReady=${seenId === id}
              onPick=${(classId) => onLabel([tile], classId)} />`}
          <div class="row">
            ${isFree && html`<button onClick=${like}><${Key}>M<//> More like this</button>
              <button aria-expanded=${isHeatOn} onClick=${toggleHeat}><${Key}>W<//> Where it looked</button>`}
            ${isFree && label != null && html`<button onClick=${clear}><${Key}>X<//> Clear label</button>`}
            <${Undo} />
          </div>
        </section>
      </div>
      ${isAway && html`<p class="note" role="alert">
        The server cannot be reached. Labels are kept in this browser until it is back.
      </p>`}
      ${error && !isAway && html`<p class="note" role="alert">No evidence: ${error.message}.</p>`}
      ${reply.waiting && html`<p class="faint" role="status">${reply.waiting}</p>`}
      ${isFree && reply.card && html`<${Evidence} reply=${reply} isCurrent=${isCurrent} onShow=${onShow} />`}
    </div>
  <//>`;
}

/** The server's card, in which each example can be opened. */
function Evidence({ reply: { card, cited }, isCurrent, onShow }) {
  const holder = useRef();
  useLayoutEffect(() => {
    for (const figure of holder.current.querySelectorAll(".strip figure")) {
      if (!Object.hasOwn(cited, figure.title)) continue;
      const show = () => onShow(cited[figure.title]);
      Object.assign(figure, { tabIndex: 0, role: "link", onclick: show, onkeydown: ({ key }) => void (key === "Enter" && show()) });
    }
  });
  return html`<div ref=${holder} class=${isCurrent ? "" : "outdated"}><${Drawn} markup=${card} /></div>`;
}

/** The image, tinted where it speaks for the model's answer. It lies over the plain one. */
function Heat({ id }) {
  const fetchHeat = async () => URL.createObjectURL(await (await request(`api/browse/heat?image=${id}`)).blob());
  const { value: url, error } = useLoaded(fetchHeat, []);
  useEffect(() => () => url && URL.revokeObjectURL(url), [url]);
  if (url) return html`<img class="heat" src=${url} alt="Where the model found its answer" />`;
  return html`<p class="note" role="status">${error ? `No map: ${error.message}.` : "Running the model on this image…"}</p>`;
}
