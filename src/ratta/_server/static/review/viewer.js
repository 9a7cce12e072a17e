// Pictures that tell when a person can have seen them. No label counts as checked before that.
import { html, Key, percent, Picture, reconnections, useEffect, useKeys, useLayoutEffect, useRef, useState } from "../shared/ui.js";
import { imageOf, thumbnailOf } from "./project.js";

const ZOOMS = [1, 2.5, 6];
const PAN_SHARE = 0.2;
/** Nobody reacts to a picture in less, so an earlier input was meant for the one before. */
const GLANCE_MILLISECONDS = 200;
const LEAST_SHARE_IN_SIGHT = 0.5;
const RETRY_MILLISECONDS = 2000;

/** Calls `onSeen` once a loaded `image` has been in the window for a glance. */
function useGlance(image, onSeen) {
  const latest = useRef();
  latest.current = onSeen;
  useLayoutEffect(() => {
    if (!image) return undefined;
    let timer;
    const look = (entries) => {
      clearTimeout(timer);
      if (entries.at(-1).intersectionRatio < LEAST_SHARE_IN_SIGHT) return;
      timer = setTimeout(() => latest.current(), GLANCE_MILLISECONDS);
    };
    const observer = new IntersectionObserver(look, { threshold: LEAST_SHARE_IN_SIGHT });
    observer.observe(image);
    return () => {
      clearTimeout(timer);
      observer.disconnect();
    };
  }, [image]);
}

/** A small picture. Give it a `key`, so that each image has one of its own. */
export function Watched({ onSeen, ...others }) {
  const [loaded, setLoaded] = useState(null);
  useGlance(loaded, onSeen);
  return html`<${Picture} draggable=${false} onLoad=${(event) => setLoaded(event.target)} ...${others} />`;
}

/** The full-size image. A click or Z zooms in, and dragging or the arrow keys move about. Give it a `key` too. */
export function Zoomable({ id, alt, onSeen = () => {}, inDialog = false }) {
  const [{ level, focus }, setZoom] = useState({ level: 0, focus: [0, 0] });
  const [failures, setFailures] = useState(0);
  const [isLoaded, setLoaded] = useState(false);
  const frame = useRef();
  const drag = useRef(null);
  const source = [imageOf(id), thumbnailOf(id)][failures];
  useGlance(isLoaded && frame.current, onSeen);
  useEffect(() => setFailures(0), [reconnections.use()]);
  useEffect(() => {
    const timer = !source && setTimeout(() => setFailures(0), RETRY_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [source]);

  const zoom = (x = 0.5, y = 0.5) => {
    const { scrollLeft, scrollTop, clientWidth, clientHeight, scrollWidth, scrollHeight } = frame.current;
    const at = [(scrollLeft + x * clientWidth) / scrollWidth, (scrollTop + y * clientHeight) / scrollHeight];
    setZoom({ level: (level + 1) % ZOOMS.length, focus: at });
  };
  useLayoutEffect(() => {
    const view = frame.current;
    view.scrollTo(focus[0] * view.scrollWidth - view.clientWidth / 2, focus[1] * view.scrollHeight - view.clientHeight / 2);
  }, [focus]);
  const pan = (x, y) => () =>
    frame.current.scrollBy(x * PAN_SHARE * frame.current.clientWidth, y * PAN_SHARE * frame.current.clientHeight);
  const arrows = { ArrowLeft: pan(-1, 0), ArrowRight: pan(1, 0), ArrowUp: pan(0, -1), ArrowDown: pan(0, 1) };
  useKeys({ z: () => zoom(), ...(level ? arrows : {}) }, { inDialog });

  const move = (event) => {
    if (!level || !event.buttons || event.pointerType !== "mouse") return;
    drag.current ||= Boolean(event.movementX || event.movementY);
    frame.current.scrollBy(-event.movementX, -event.movementY);
  };
  const click = (event) => {
    const box = frame.current.getBoundingClientRect();
    if (!drag.current) zoom((event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height);
  };
  const size = percent(ZOOMS[level]);
  return html`<div class="viewer">
    <div class="frame ${level ? "zoomed" : ""}" ref=${frame} onClick=${click} onPointerMove=${move}
      onPointerDown=${() => (drag.current = false)}>
      ${source
        ? html`<img data-id=${id} alt=${alt} draggable=${false} style=${{ width: size, height: size }} src=${source}
          onLoad=${() => setLoaded(true)} onError=${() => setFailures(failures + 1)} />`
        : html`<p class="absent" role="status">This picture cannot be fetched. It takes no label until it is here.</p>`}
    </div>
    <button class="zoom" data-repeats onClick=${() => zoom()}><${Key}>Z<//> Zoom ${ZOOMS[level]}×</button>
    ${failures === 1 && isLoaded && html`<p class="note">The file cannot be fetched, so this is only its thumbnail.</p>`}
  </div>`;
}
