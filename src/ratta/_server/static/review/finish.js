// Finish: a goal, and then one queue of whatever brings it nearest.
import { get } from "../shared/api.js";
import { address, Banner, counted, go, html, number, useEffect, useLoaded, useRef, useState } from "../shared/ui.js";
import { change, send, unsent } from "./outbox.js";
import { atLevel, lineageOf, link, nameOf } from "./project.js";
import { Queue } from "./queue.js";
import { Undo } from "./undo.js";

const USUAL_ACCURACY = 95;
const USUAL_RECALL = 90;
const TYPING_MILLISECONDS = 300;
const ASKED = { kind: "goal" };

export function Finish({ state, query }) {
  const { value, error } = useLoaded(() => get("api/goal"), [state.started, state.version, link.use()]);
  const waiting = unsent.use().length;
  if (state.images == null) return html`<p class="panel" role="status">Opening the project…</p>`;
  if (!state.goal || query.goal) return html`<${GoalForm} state=${state} />`;

  const progress = JSON.stringify(value?.goal) === JSON.stringify(state.goal) ? value.progress : null;
  const isCurrent = value?.version >= state.version && !state.learning && !waiting && !state.indexing.running;
  if (progress?.met && isCurrent) return html`<${Finished} progress=${progress} state=${state} />`;
  return html`
    <${Bar} progress=${progress} state=${state} />
    ${error && !error.isUnreachable && html`<${Banner}>The progress is not known: ${error.message}.<//>`}
    <${Queue} state=${state} asked=${ASKED} classes=${atLevel(state.goal.level)}>
      ${progress && !progress.met && isCurrent
        ? html`<${Stuck} state=${state} />`
        : html`<p class="panel" role="status">Working it out…</p>`}
    <//>`;
}

function inWords({ accuracy, recall, level }) {
  const found = Object.entries(recall).map(([id, share]) => `${share}% of “${nameOf(Number(id))}” found`);
  return [accuracy != null && `${accuracy}% right`, ...found].filter(Boolean).join(", ") + (level ? `, at level ${level}` : "");
}

function Bar({ progress, state }) {
  const { looks, looks_left: left } = progress ?? {};
  const isKnown = left != null && !state.indexing.running;
  return html`<div class="row goal">
    <a href=${address("finish", { goal: "change" })} title="Change the goal">Goal: ${inWords(state.goal)}</a>
    <progress aria-label="Progress towards the goal" max=${isKnown ? Math.max(1, looks + left) : 1} value=${isKnown ? looks : 0} />
    <span class="faint" id="left">
      ${progress && `${counted(looks, "look")} so far`}${isKnown && `, about ${number(left)} to go`}
    </span>
  </div>`;
}

function Finished({ progress, state }) {
  return html`
    <div class="row goal"><progress aria-label="Progress towards the goal" max="1" value="1" /></div>
    <section class="panel setting finished">
      <h2 role="status">Finished</h2>
      <p>Your goal is met: ${inWords(state.goal)}, with 95% confidence.${" "}
        It took ${counted(progress.looks, "look")} for ${counted(state.images, "image")}.</p>
      <p class="statement">${progress.statement}</p>
      <div class="row">
        <button class="primary" onClick=${() => go("export")}>Export</button>
        <button onClick=${() => go("finish", { goal: "change" })}>Change the goal</button>
        <${Undo} />
      </div>
    </section>`;
}

/** Nothing is left to ask, and yet the goal is not met, as when too many images were skipped. */
function Stuck({ state }) {
  const { value: status } = useLoaded(() => get("api/status"), [state.version]);
  return html`<section class="panel setting">
    <h2>The goal is not met, and nothing is left to ask</h2>
    <p>${status?.advice}</p>
    ${status?.warnings.map((warning) => html`<p class="note">${warning}</p>`)}
    <div class="row">
      <button onClick=${() => go("audit")}>See the figures</button>
      <button onClick=${() => go("finish", { goal: "change" })}>Change the goal</button>
      <${Undo} />
    </div>
  </section>`;
}

/** What a goal would cost: { looks_left }, { error }, or nothing while that is being worked out. */
function usePrice(goal, state) {
  const [price, setPrice] = useState({});
  const asked = JSON.stringify(goal);
  useEffect(() => {
    if (!state.images) return undefined;
    let isWanted = true;
    const ask = () => send("api/goal/forecast", goal).catch((error) => ({ error }));
    const timer = setTimeout(() => ask().then((reply) => isWanted && setPrice({ ...reply, asked })), TYPING_MILLISECONDS);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [asked, state.version, state.images]);
  return price.asked === asked ? price : {};
}

function Percent({ title, value, onChange }) {
  return html`<input type="number" aria-label=${title} min="0" max="100" step="any" inputmode="decimal" value=${value}
    onInput=${(event) => onChange(event.target.value)} />`;
}

function GoalForm({ state }) {
  const [accuracy, setAccuracy] = useState(state.goal ? (state.goal.accuracy ?? "") : USUAL_ACCURACY);
  const [recall, setRecall] = useState(state.goal?.recall ?? {});
  const [level, setLevel] = useState(state.goal?.level ?? null);
  const [refusal, setRefusal] = useState(null);
  const start = useRef();
  useEffect(() => start.current.focus({ preventScroll: true }), []);
  const sought = atLevel(level).filter((each) => each.id in recall);
  const others = atLevel(level).filter((each) => !(each.id in recall));
  const upperLevels = state.several ? 0 : Math.max(...state.classes.map((each) => lineageOf(each).length));
  const goal = {
    level,
    accuracy: accuracy === "" ? null : Number(accuracy),
    recall: Object.fromEntries(sought.map(({ id }) => [id, Number(recall[id])])),
  };
  const price = usePrice(goal, state);
  // To prove a rare class found can take most of the archive, so that price is shown first.
  const isHeld = sought.length ? !price.asked : accuracy === "";
  const submit = (event) => {
    event.preventDefault();
    if (!isHeld) change("api/goal", goal).then(() => go("finish", {}, { replace: true }), setRefusal);
  };
  const seek = ({ target }) => {
    setRecall({ ...recall, [target.value]: USUAL_RECALL });
    target.value = "";
  };
  const drop = (id) => () => setRecall(Object.fromEntries(Object.entries(recall).filter(([key]) => key !== String(id))));
  const problem = refusal ?? price.error;
  return html`<section class="panel setting">
    <h2>How right must the labels be?</h2>
    <p>ratta labels every image, and asks you about as few as it can until it has proved your goal with 95% confidence.</p>
    <form onSubmit=${submit} onInput=${() => setRefusal(null)}>
      <p class="target">At least${" "}<${Percent} title="Accuracy in percent" value=${accuracy} onChange=${setAccuracy} />${" "}
        % of all the labels are right.</p>
      ${upperLevels > 0 && html`<p><select aria-label="Level" value=${level ?? ""} onChange=${({ target }) => setLevel(Number(target.value) || null)}>
        <option value="">Right down to the class</option>
        ${Array.from({ length: upperLevels }, (_, at) => html`<option value=${at + 1}>
          Right at level ${at + 1} of the tree, such as “${atLevel(at + 1)[0].name}”
        </option>`)}
      </select></p>`}
      ${sought.map(({ id, name }) => html`<p class="target" key=${id}>
        At least <${Percent} title=${`Recall of ${name} in percent`} value=${recall[id]}
          onChange=${(value) => setRecall({ ...recall, [id]: value })} /> % of “${name}” are found.${" "}
        <button type="button" class="quiet" aria-label=${`Remove the goal for ${name}`} onClick=${drop(id)}>Remove</button>
      </p>`)}
      ${others.length > 0 && html`<p><select aria-label="A class that must not be missed" onChange=${seek}>
        <option value="">Add a class that must not be missed…</option>
        ${others.map(({ id, name }) => html`<option key=${id} value=${id}>${name}</option>`)}
      </select></p>`}
      <p id="price" role="status">${!problem && html`<${Price} price=${price} state=${state} />`}</p>
      ${problem && html`<${Banner}>This goal cannot be set: ${problem.message}.<//>`}
      <div class="row">
        <button class="primary" ref=${start} aria-disabled=${isHeld}>${state.goal ? "Set this goal" : "Start"}</button>
        ${state.goal
          ? html`<button type="button" onClick=${() => go("finish", {}, { replace: true })}>Cancel</button>`
          : html`<a href=${address("teach")}>Or teach it with no goal</a>`}
      </div>
    </form>
  </section>`;
}

function Price({ price: { looks_left: left }, state }) {
  if (!state.images) return "The price will be known once some images are indexed.";
  if (left == null) return "Working out the price…";
  const images = `${counted(state.images, "image")}${state.indexing.running ? " indexed so far" : ""}`;
  return html`That should take <b>about ${counted(left, "more look")}</b>, for ${images}.${" "}
    <span class="faint">This is a forecast, and it gets better as you label.</span>`;
}
