// The images to ask about, in steps: one image, or a grid of one class's. An answer moves on at once, and is saved
// behind. New steps are fetched behind too, as the model learns.
import { html, Key, store, useEffect, useKeys, useRef, useState } from "../shared/ui.js";
import { Card } from "./card.js";
import { mark, refused, send, unsent } from "./outbox.js";
import { imageOf, isSame, link, previewOf, thumbnailOf } from "./project.js";
import { gridSize, Verify } from "./verify.js";

const STEPS_HELD = 2; // The step on show and the next, which is loaded, stay as they are.
const STEPS_LOADED = 4;
const GRIDS_LOADED = 2;
const SMALLEST_GRID = 3;

const queues = new Map();
const loaded = new Map();
let lastKey = 0;

/** A step is { key, cards, isGrid }. A new key starts it afresh, so that its pictures must be seen again. */
const stepOf = (cards, others) => ({ cards, ...others, key: ++lastKey });
const framesOf = (card) => (card.frames ?? [card]).map((each) => each.id);
const idsOf = (steps) => steps.flatMap((step) => step.cards.flatMap(framesOf));

/** A queue outlives a change of view. `answered` has the ids of all that it has sent. */
function queueNamed(name) {
  if (!queues.has(name)) queues.set(name, store({ steps: [], answered: [] }));
  return queues.get(name);
}

/** Puts the cards to verify in grids by class, each where its first card was. */
function inSteps(cards) {
  const isForGrid = (card) => card.purpose === "verify" && !card.frames;
  const groups = [];
  for (const card of cards) {
    const fits = (group) => isForGrid(group[0]) && isSame(group[0].class_id, card.class_id) && group.length < gridSize();
    const group = isForGrid(card) && groups.find(fits);
    if (group) group.push(card);
    else groups.push([card]);
  }
  return groups.flatMap((group) =>
    group.length < SMALLEST_GRID ? group.map((card) => stepOf([card])) : [stepOf(group, { isGrid: true })]);
}

/** Brings a queue up to date, and gives the server's reply. `isOnShow` says whether the user can see its first step. */
async function fill(queue, asked, isOnShow) {
  const isHeld = (step, at) => at < STEPS_HELD || step.isMarked;
  const before = queue.get();
  const held = before.steps.filter(isHeld).flatMap((step) => step.cards);
  const waiting = [...unsent.get(), ...refused.get().map((each) => each.entry)].filter((entry) => entry.action !== "undo");
  const purposes = Object.fromEntries(held.map((card) => [card.id, card.purpose]));
  const reply = await send("api/questions", { ...asked, held: purposes });
  const { steps, answered } = queue.get();
  const fresh = new Map(reply.cards.map((card) => [card.id, card]));
  const isDue = (card) => !reply.withdrawn.includes(card.id);
  const update = (step, at) => {
    if (at === 0 && isOnShow) {
      // What the keys mean must not change under the user's fingers, nor may another image slip in.
      const cards = step.cards.map((card) => ({ ...card, similar: fresh.get(card.id)?.similar ?? card.similar }));
      return [{ ...step, cards, isWithdrawn: step.isWithdrawn || !step.cards.every(isDue) }];
    }
    const isOpen = (card) => isDue(card) && !reply.answered.includes(card.id);
    const renewed = (card) => (!step.isGrid && fresh.get(card.id)?.purpose === card.purpose ? fresh.get(card.id) : card);
    const cards = step.cards.filter(isOpen).map(renewed);
    return cards.length && !step.isWithdrawn ? [{ ...step, cards }] : [];
  };
  const kept = steps.filter(isHeld).flatMap(update);
  const gone = new Set([
    ...waiting.flatMap((entry) => Object.keys(entry.images)),
    ...answered.slice(before.answered.length),
    ...idsOf(kept.filter((step) => !step.isWithdrawn)),
  ]);
  queue.set({ steps: [...kept, ...inSteps(reply.cards.filter((card) => !framesOf(card).some((id) => gone.has(id))))], answered });
  return reply;
}

function loadAhead(steps) {
  const urlsOf = ({ cards, isGrid }, at) => {
    if (isGrid) return at < GRIDS_LOADED ? cards.map((card) => previewOf(card.id)) : [];
    const pictures = cards[0].frames ? framesOf(cards[0]).map(previewOf) : [imageOf(cards[0].id)];
    return [...pictures, ...(cards[0].similar ?? []).map((each) => thumbnailOf(each.id))];
  };
  const wanted = steps.slice(0, STEPS_LOADED).flatMap(urlsOf);
  for (const url of loaded.keys()) if (!wanted.includes(url)) loaded.delete(url);
  for (const url of wanted.filter((each) => !loaded.has(each))) {
    const image = Object.assign(new Image(), { src: url });
    image.decode().catch(() => {}); // The viewer says so, when its turn comes.
    loaded.set(url, image);
  }
}

/**
 * `asked` is the request for its questions: { kind, class_id }. `classes` get the number keys.
 * `children` is shown once nothing is left to ask.
 */
export function Queue({ state, asked, classes = state.classes, children }) {
  const queue = queueNamed(JSON.stringify(asked));
  const { steps } = queue.use();
  const connection = link.use();
  const waiting = unsent.use().length;
  const [outcome, setOutcome] = useState(null);
  const isFetching = useRef(false);
  // An audit may have drawn a card that an earlier visit left here, so the server is asked first, if it is there.
  const isOnShow = useRef(false);
  isOnShow.current ||= Boolean(outcome) || connection !== "open";
  const wanted = `${state.started} ${state.version} ${state.draws} ${connection} ${!steps.length && waiting}`;
  useEffect(() => {
    // With no card held the server may draw an audit, which must not take an image whose answer is on its way.
    const mayAsk = connection === "open" && state.images && (steps.length || !waiting);
    if (!mayAsk || isFetching.current || outcome?.wanted === wanted) return;
    isFetching.current = true;
    fill(queue, asked, isOnShow.current)
      .then((reply) => ({ isOver: !reply.cards.length }), (error) => ({ error }))
      .then((result) => {
        isFetching.current = false;
        setOutcome({ ...result, wanted });
      });
  }, [wanted, outcome]);
  useEffect(() => loadAhead(steps), [steps]);

  const step = isOnShow.current && steps[0];
  if (!step) {
    const isOver = outcome?.isOver && outcome.wanted === wanted && !state.indexing.running;
    return isOver ? children : html`<p class="panel" role="status">${whyEmpty(state, connection, outcome?.error)}</p>`;
  }

  /** Stores `fields` for some of the step's cards. The others are asked about one by one. */
  const answer = (cards, fields, summary, kept) => {
    const now = queue.get();
    if (now.steps[0]?.key !== step.key) return; // A second key came before the next step was drawn.
    const singles = step.cards.filter((card) => !cards.includes(card)).map((card) => stepOf([card], { isMarked: true }));
    const restore = () => {
      const ids = idsOf([step]);
      const others = queue.get().steps.filter((each) => !each.cards.some((card) => ids.includes(card.id)));
      queue.set({ ...queue.get(), steps: [stepOf(step.cards, { ...step, ...kept }), ...others] });
    };
    const images = Object.fromEntries(cards.map((card) => [card.id, null]));
    const { purpose } = step.cards[0];
    if (cards.length) mark({ ...fields, images, purpose }, { summary, imageId: cards[0].id, restore });
    queue.set({ steps: [...singles, ...now.steps.slice(1)], answered: [...now.answered, ...cards.flatMap(framesOf)] });
  };
  if (step.isWithdrawn) {
    return html`<${Withdrawn} onNext=${() => queue.set({ ...queue.get(), steps: queue.get().steps.slice(1) })} />`;
  }
  return html`<${step.isGrid ? Verify : Card} key=${step.key} step=${step} classes=${classes} onAnswer=${answer} />`;
}

function Withdrawn({ onNext }) {
  useKeys({ Enter: onNext });
  return html`<div class="panel">
    <p role="alert">This question was withdrawn, because an audit has drawn or released its image meanwhile.</p>
    <button class="primary" onClick=${onNext}><${Key}>Enter<//> Go on</button>
  </div>`;
}

function whyEmpty(state, connection, error) {
  if (connection !== "open") return "More images will come when the server is back.";
  if (error) return `No image could be fetched: ${error.message}.`;
  if (state.indexing.running) return "More images will be here as they are indexed.";
  return state.images === 0 ? "The index has no images." : "Choosing the next images…";
}
