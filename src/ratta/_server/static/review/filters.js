// The controls that choose and order the images of Browse. Each value lives in the address.
import { get } from "../shared/api.js";
import { html, Key, number, Picture, useKeys, useLayoutEffect, useLoaded, useRef, useState } from "../shared/ui.js";
import { lineageOf, link, thumbnailOf, tree, withNone } from "./project.js";
import { Tree } from "./tree.js";

const NAMES = ["class", "labelled", "misfits", "folder", "site", "since", "until", "low", "high", "order", "text", "name", "like"];
const LONGEST_SEARCH = 200;
const MOST_IN_ORDER = 100;
const LABELLED = [["", "Labelled or not"], ["no", "Not labelled"], ["yes", "Labelled"]];
const FITS = [["", "Any fit"], ["yes", "May fit no class"]];
const ORDERS = [["", "By file name"], ["least", "Least sure first"], ["most", "Most sure first"]];
const DAY = { type: "date", min: "1900-01-01", max: "9999-12-31" };
const SEARCHES = [["text", "Meaning"], ["name", "File name"]];

export const filterOf = (query) => Object.fromEntries(NAMES.filter((key) => query[key]).map((key) => [key, query[key]]));

/** `options` are pairs of a value and its text. A value that is not among them is shown as `otherwise`. */
function Choice({ title, value = "", options, otherwise = value, onChoose, ...others }) {
  const all = options.some(([each]) => each === value) ? options : [...options, [value, otherwise]];
  return html`<select aria-label=${title} class=${value === all[0][0] ? "" : "set"} value=${value}
    onChange=${(event) => onChoose(event.target.value)} ...${others}>
    ${all.map(([each, text]) => html`<option key=${each} value=${each}>${text}</option>`)}
  </select>`;
}

/** What is being typed, which starts again from `value` whenever that changes. */
function useDraft(value) {
  const [draft, setDraft] = useState(value);
  useLayoutEffect(() => setDraft(value), [value]);
  return [draft, setDraft];
}

function Search({ filter, change, onDone }) {
  const box = useRef();
  const [words, setWords] = useDraft(filter.text ?? filter.name ?? "");
  const [kind, setKind] = useState("text");
  const kindInUse = SEARCHES.map(([each]) => each).find((each) => filter[each]);
  useLayoutEffect(() => void (kindInUse && setKind(kindInUse)), [kindInUse]);
  const focus = () => {
    box.current.focus();
    box.current.select();
  };
  useKeys({ f: focus });
  const search = (by, text) => change({ text: "", name: "", [by]: text.trim(), ...(by === "text" && { like: "" }) });
  const submit = (event) => {
    event.preventDefault();
    search(kind, words);
    box.current.blur();
    onDone();
  };
  const type = ({ target: { value } }) => {
    setWords(value);
    if (!value && filter[kind]) change({ [kind]: "" });
  };
  const choose = (by) => {
    setKind(by);
    if (words.trim()) search(by, words);
  };
  return html`<form class="search" role="search" onSubmit=${submit}>
    <input ref=${box} type="search" aria-label="Search" maxlength=${LONGEST_SEARCH} value=${words} onInput=${type}
      placeholder=${kind === "text" ? "Describe it…" : "Part of a name…"} />
    <${Choice} title="Search by" value=${kind} options=${SEARCHES} onChoose=${choose} />
  </form>`;
}

function Bound({ title, value = "", usual, onChoose, ...others }) {
  // A date changes with each digit of its year, so one that is not yet valid is no mistake.
  const isValid = (field) => (field.type === "date" ? field.checkValidity() : field.reportValidity());
  const [draft, setDraft] = useDraft(value);
  return html`<input type="number" aria-label=${title} min="0" max="100" placeholder=${usual} value=${draft}
    class=${value ? "set" : ""} onInput=${(event) => setDraft(event.target.value)}
    onChange=${({ target }) => isValid(target) && onChoose(target.value)} ...${others} />`;
}

/** `change` is given the values to replace. `onSearched` takes the keyboard on from the search box. */
export function Filters({ state, filter, change, onSearched }) {
  const [isUnfolded, setUnfolded] = useState(false);
  const known = useLoaded(() => get("api/browse/places"), [state.images, state.indexing.running, link.use()]).value;
  const { folders = [], sites = [], has_times: hasTimes } = known ?? {};
  const orders = [...ORDERS, hasTimes && ["taken", "By time taken"], state.detail && ["odd", "Oddest first"]].filter(Boolean);
  const classes = [["", "Every class"], ...withNone(tree().nodes).map(({ id, name }) => [String(id), name])];
  const places = folders.map(({ path, name, images }) => [path, `${name} (${number(images)})`]);
  const control = (key) => ({ value: filter[key], onChoose: (value) => change({ [key]: value }) });
  const count = Object.keys(filter).length;
  return html`<div class="filters ${isUnfolded ? "unfolded" : ""}">
    <${Search} filter=${filter} change=${change} onDone=${onSearched} />
    <button class="unfold" aria-expanded=${isUnfolded} onClick=${() => setUnfolded(!isUnfolded)}>
      Filters${count > 0 && ` (${count})`}
    </button>
    <div class="others">
      <${Choice} title="Class" options=${classes} otherwise="A class that is gone" ...${control("class")} />
      <${Choice} title="Labelled" options=${LABELLED} ...${control("labelled")} />
      <${Choice} title="Fit" options=${FITS} ...${control("misfits")} />
      ${(places.length > 0 || filter.folder) &&
        html`<${Choice} title="Folder" options=${[["", "Every folder"], ...places]} ...${control("folder")} />`}
      ${(sites.length > 1 || filter.site) && html`<${Choice} title="Site" ...${control("site")}
        options=${[["", "Every site"], ...sites.map(([name, images]) => [name, `${name} (${number(images)})`])]} />`}
      ${filter.text || filter.like
        ? html`<${Choice} title="Order" options=${[["", "Best match first"]]} disabled />`
        : html`<${Choice} title="Order" options=${orders} ...${control("order")} />`}
      <span class="bounds faint">Score
        <${Bound} title="Lowest score" usual="0" ...${control("low")} />to
        <${Bound} title="Highest score" usual="100" ...${control("high")} />%
      </span>
      ${(hasTimes || filter.since || filter.until) && html`<span class="bounds faint">Taken
        <${Bound} title="First day" ...${DAY} ...${control("since")} />to
        <${Bound} title="Last day" ...${DAY} ...${control("until")} />
      </span>`}
    </div>
  </div>`;
}

export function Likeness({ id, onDrop }) {
  return html`<button class="likeness" aria-label="Stop ordering by likeness" onClick=${onDrop}>
    <${Picture} src=${thumbnailOf(id)} /> Most like this <span aria-hidden="true">×</span>
  </button>`;
}

/** How many of the images each class has. One click narrows the grid to it. */
export function Counts({ counts = {}, chosen, onChoose }) {
  const countOf = ({ id }) => counts[id] ?? 0;
  const { nodes, byId } = tree();
  const most = Math.max(1, ...Object.values(counts));
  const draw = (each) => html`<button class="choice" aria-pressed=${String(each.id) === chosen}
    tabindex="-1" style=${{ "--share": `${(100 * countOf(each)) / most}%` }}
    onClick=${() => onChoose(String(each.id) === chosen ? "" : String(each.id))}>
    <span class="name">${each.name}</span><span class="faint">${number(countOf(each))}</span>
  </button>`;
  return html`
    <h3>Classes</h3>
    <div class="tally">
      <${Tree} draw=${draw} order=${nodes.length > MOST_IN_ORDER ? (a, b) => countOf(b) - countOf(a) : null}
        opened=${lineageOf(byId.get(Number(chosen))).map((each) => each.id)} />
      ${withNone([]).map(draw)}
    </div>
    <p class="faint hints">Click pictures to select them, with Shift for a range. Click an answer for its evidence.</p>
    <p class="faint hints">
      <span><${Key}>Space<//> select</span> <span><${Key}>Enter<//> evidence</span>
      <span><${Key}>M<//> more like this</span> <span><${Key}>F<//> search</span> <span><${Key}>G<//> to the grid</span>
    </p>`;
}
