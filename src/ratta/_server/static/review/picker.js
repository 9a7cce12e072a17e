// The choice of a class: on the number keys, by a search, or by adding one that is missing.
import { html, isComposing, Key, number, percent, useKeys, useLayoutEffect, useRef, useState } from "../shared/ui.js";
import { change } from "./outbox.js";
import { idsIn, labelWith, lineageOf, nameOf, NONE_OF_THESE, project, tree, withNone } from "./project.js";
import { isNamed, matching } from "./search.js";
import { Tree } from "./tree.js";

const NUMBER_KEYS = 9;
const MATCHES_SHOWN = 50;

/**
 * `likely` is a list of { class_id, score }, best first. Up to nine classes keep their keys from one image to the
 * next, so that fingers can learn them; of more, the keys go to the likeliest. Nothing is picked unless `isReady`.
 * Where an image may have several classes, a choice toggles its class, starting from `label`, and Enter picks the set.
 */
export function ClassPicker({ classes, likely, label, onPick, isReady = true, inDialog = false }) {
  const [search, setSearch] = useState("");
  const [active, setActive] = useState(0);
  const [refusal, setRefusal] = useState(null);
  const [ticked, setTicked] = useState(idsIn(label));
  const [isUnfolded, setUnfolded] = useState(false);
  const { several, groups } = project.get();
  const box = useRef();
  const list = useRef();
  const scores = new Map((likely ?? []).map((each) => [each.class_id, each.score]));
  const ranked = [...classes].sort((a, b) => (scores.get(b.id) ?? -1) - (scores.get(a.id) ?? -1));
  const keyed = (classes.length > NUMBER_KEYS ? ranked : classes).slice(0, NUMBER_KEYS);
  const choosable = several ? classes : tree().nodes;
  const wanted = search.trim();
  const matches = wanted ? matching(withNone([...new Set([...ranked, ...choosable])]), wanted) : [];
  // For whoever can tell the group of the likeliest class, but not the class.
  const group = !several && scores.size > 0 && lineageOf(ranked[0]).at(-1);
  const unkeyed = several ? tree().nodes.filter((each) => ticked.includes(each.id) && !keyed.includes(each)) : [];
  const shown = wanted ? matches.slice(0, MATCHES_SHOWN) : withNone([...keyed, ...unkeyed, ...(group ? [group] : [])]);
  useLayoutEffect(() => void (wanted && list.current.children[active]?.scrollIntoView({ block: "nearest" })), [active]);

  const type = (text) => {
    setSearch(text);
    setActive(0);
    setRefusal(null);
  };
  const leave = () => {
    type("");
    box.current?.blur();
  };
  const pick = (classId) => {
    if (!isReady) return;
    leave();
    if (!several || classId === NONE_OF_THESE) onPick(classId);
    else setTicked((old) => (old.includes(classId) ? old.filter((id) => id !== classId) : [...old, classId]));
  };
  const confirm = () => isReady && onPick(labelWith(ticked));
  const add = () => isReady && change("api/classes/add", { name: wanted }).then((done) => pick(done.class_id), setRefusal);
  const keyOf = (each) => {
    if (wanted) return null; // While a search is on show, the keys would stand beside nothing.
    if (each.id === NONE_OF_THESE) return "0";
    return each === group ? "C" : keyed.includes(each) && String(keyed.indexOf(each) + 1);
  };
  const keys = Object.fromEntries(shown.filter(keyOf).map((each) => [keyOf(each).toLowerCase(), () => pick(each.id)]));
  useKeys({ ...keys, ...(several && { Enter: confirm }), "/": () => box.current.focus() }, { inDialog });
  const press = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (isComposing(event) || !(step || event.key === "Enter" || event.key === "Escape")) return;
    event.preventDefault();
    if (step) setActive(Math.max(0, Math.min(shown.length - 1, active + step)));
    else if (event.key === "Escape" || !wanted) leave();
    else if (shown[active]) pick(shown[active].id);
  };
  const isMarked = (each, at) => (wanted ? at === active : scores.size && each === ranked[0]);
  const choice = (each, { isActive, key, place } = {}) => html`<button class="choice ${isActive ? "marked" : ""}"
    style=${{ "--share": percent(scores.get(each.id) ?? 0) }} aria-keyshortcuts=${key || null} aria-disabled=${!isReady}
    aria-pressed=${several && each.id !== NONE_OF_THESE ? String(ticked.includes(each.id)) : null} onClick=${() => pick(each.id)}>
    ${key && html`<${Key}>${key}<//>`}
    <span class="name">${each.id === NONE_OF_THESE ? "None of these" : each.name}</span>
    ${place && html`<span class="faint place">${place}</span>`}
    ${scores.has(each.id) && html`<span class="faint">${percent(scores.get(each.id))}</span>`}
  </button>`;
  const placeOf = (each) => (tree().children.has(each.id) ? "a group" : wanted && lineageOf(each).at(-1)?.name);
  const hasMore = groups.length > 0 || classes.length > NUMBER_KEYS;
  return html`<div class="picker" data-answers>
    <div class="find"><${Key}>/<//>
      <input ref=${box} type="search" aria-label="Find a class" placeholder="Find or add a class" value=${search}
        autocomplete="off" onInput=${(event) => type(event.target.value)} onKeyDown=${press} />
      ${hasMore && html`<button class="quiet" aria-expanded=${isUnfolded} onClick=${() => setUnfolded(!isUnfolded)}>
        ${isUnfolded ? "Fewer" : "All"}
      </button>`}
    </div>
    <div class="choices" ref=${list}>
      ${isUnfolded && !wanted
        ? html`<${Tree} draw=${(each) => (choosable.includes(each) ? choice(each) : html`<span>${each.name}</span>`)} />`
        : shown.map((each, at) => choice(each, { isActive: isMarked(each, at), key: keyOf(each), place: placeOf(each) }))}
      ${matches.length > shown.length && html`<p class="faint">And ${number(matches.length - shown.length)} more. Type on.</p>`}
      ${wanted && !shown.length && html`<p class="faint" role="status">No class matches. Esc leaves the search.</p>`}
      ${wanted && !matches.some((each) => isNamed(each, wanted)) &&
        html`<button class="choice adding" aria-disabled=${!isReady} onClick=${add}>Add the class “${wanted}”</button>`}
      ${refusal && html`<p class="note" role="alert">The class was not added: ${refusal.message}.</p>`}
    </div>
    ${several && html`<button class="primary confirm" aria-disabled=${!isReady} onClick=${confirm}>
      <${Key}>Enter<//> Confirm “${nameOf(ticked)}”
    </button>`}
  </div>`;
}
