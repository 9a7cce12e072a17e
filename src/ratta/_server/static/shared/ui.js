// The parts that the pages of `review` and `serve` share. Preact sets every value as text, never as markup.
import htm from "../vendor/htm.js";
import { useEffect, useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { h } from "../vendor/preact.js";

export * from "../vendor/hooks.js";
export * from "./input.js";
export { render } from "../vendor/preact.js";
export const html = htm.bind(h);

export const number = (value) => Math.round(value).toLocaleString("en");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;

/** A value that outlives any one view. `use` redraws a component when it changes. */
export function store(value) {
  const listeners = new Set();
  return {
    get: () => value,
    set(next) {
      value = next;
      for (const listener of [...listeners]) listener(next);
    },
    use() {
      const [, show] = useState(value);
      useLayoutEffect(() => {
        const listener = (next) => show(() => next);
        listeners.add(listener);
        listener(value);
        return () => listeners.delete(listener);
      }, []);
      return value;
    },
  };
}

// The address holds the view, as #name?key=value, so that reload and Back work.
function readRoute() {
  const [view, query] = location.hash.slice(1).split(/\?(.*)/s);
  return { view, query: Object.fromEntries(new URLSearchParams(query)) };
}

export const route = store(readRoute());
addEventListener("hashchange", () => route.set(readRoute()));

/** Rises whenever the server is back, so that pictures which failed are fetched again. */
export const reconnections = store(0);

export function address(view, query = {}) {
  const kept = Object.entries(query).filter(([, value]) => value !== "" && value != null);
  return kept.length ? `#${view}?${new URLSearchParams(kept)}` : `#${view}`;
}

/** With `replace`, it adds no step to the browser's history. `mark` becomes `history.state`. */
export function go(view, query, { replace = false, mark = replace ? history.state : null } = {}) {
  history[replace ? "replaceState" : "pushState"](mark, "", address(view, query));
  route.set(readRoute());
}

/** Runs `load` whenever `keys` change. The old value stays until the new one comes. */
export function useLoaded(load, keys) {
  const [result, setResult] = useState({});
  useEffect(() => {
    let isWanted = true;
    load().then(
      (value) => isWanted && setResult({ value }),
      (error) => isWanted && setResult(({ value }) => ({ value, error })),
    );
    return () => (isWanted = false);
  }, keys);
  return result;
}

/** Gives a ref for an element, and a style that holds its distance from the top of the page as `--top`. */
export function useTop() {
  const element = useRef();
  const [top, setTop] = useState(0);
  const measure = () => element.current && setTop(Math.ceil(element.current.getBoundingClientRect().top + scrollY));
  useLayoutEffect(() => {
    measure();
    const observer = new ResizeObserver(measure);
    observer.observe(document.body);
    return () => observer.disconnect();
  }, []);
  return [element, { "--top": `${top}px` }];
}

/** The inner { width, height } of the element in a ref. */
export function useSize(ref) {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    const observer = new ResizeObserver(() => setSize({ width: element.clientWidth, height: element.clientHeight }));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return size;
}

/** `views` are titles by name. `queries` has, by name, the query with which a view is opened. */
export function Tabs({ views, current, queries = {} }) {
  return html`<nav class="tabs" aria-label="Views">
    ${Object.entries(views).map(([name, title]) => html`<a href=${address(name, queries[name])}
      aria-current=${name === current ? "page" : null}>${title}</a>`)}
  </nav>`;
}

export function Banner({ children, kind = "alert" }) {
  return html`<div class="note banner" role=${kind}>${children}</div>`;
}

export const Key = ({ children }) => html`<kbd aria-hidden="true">${children}</kbd>`;

/** A picture that says so when it is missing. `onMissing` is called then. */
export function Picture({ src, alt = "", onMissing, ...others }) {
  const attempt = `${src} ${reconnections.use()}`;
  const [failed, setFailed] = useState(null);
  if (failed === attempt) return html`<span class="thumb absent" role="img" aria-label=${alt}>No picture</span>`;
  const fail = () => {
    setFailed(attempt);
    onMissing?.();
  };
  return html`<img class="thumb" src=${src} alt=${alt} onError=${fail} ...${others} />`;
}

/** Markup that the server drew from its templates, which escape every text. Nothing else may come here. */
export function Drawn({ markup }) {
  return html`<div dangerouslySetInnerHTML=${{ __html: markup }} />`;
}

export function Dialog({ title, onClose, children, wide = false }) {
  const dialog = useRef();
  useLayoutEffect(() => {
    const opener = document.activeElement;
    const element = dialog.current;
    element.showModal();
    return () => {
      element.close();
      opener?.focus();
    };
  }, []);
  const cancel = (event) => {
    event.preventDefault();
    onClose();
  };
  return html`<dialog ref=${dialog} class=${wide ? "broad" : ""} aria-label=${title} onCancel=${cancel}>
    <div class="dialog-body">
      <h2>${title}</h2>
      ${children}
      <button type="button" class="quiet close" onClick=${onClose}>Close</button>
    </div>
  </dialog>`;
}

/** `check` is given the token, and throws if it is wrong. */
export function TokenForm({ check }) {
  const [outcome, setOutcome] = useState({});
  const submit = (event) => {
    event.preventDefault();
    check(event.target.elements.token.value.trim()).then(
      () => setOutcome({ accepted: true }),
      (error) => setOutcome({ error }),
    );
  };
  return html`<form class="panel row" onSubmit=${submit}>
    <label>This server needs its token ${" "}
      <input name="token" type="password" autocomplete="current-password" required onInput=${() => setOutcome({})} />
    </label>
    <button class="primary">Use token</button>
    ${outcome.accepted && html`<span role="status">The token was accepted.</span>`}
    ${outcome.error && html`<span role="alert" class="change">Not accepted: ${outcome.error.message}.</span>`}
  </form>`;
}
