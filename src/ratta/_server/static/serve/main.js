// The frame of the page: what is being served, the token, and the tabs.
import { NEEDS_TOKEN } from "../shared/api.js";
import { Banner, html, render, route, Tabs, TokenForm, useEffect } from "../shared/ui.js";
import { Classes } from "./classes.js";
import { Classify, listenForPictures, Outcome } from "./classify.js";
import { inStage, jobs, retry } from "./jobs.js";
import { link, refresh, served, signIn, token } from "./server.js";

const VIEWS = { classify: Classify, classes: Classes };
const TITLES = { classify: "Classify", classes: "What to collect" };

function App() {
  const { view } = route.use();
  const current = Object.hasOwn(VIEWS, view) ? view : "classify";
  return html`
    <${Header} />
    <${Access} />
    <${Tabs} views=${TITLES} current=${current} />
    <main><${Outcome} /><${VIEWS[current]} /></main>`;
}

function Header() {
  const { facts = {}, notes = [] } = served.use() ?? {};
  return html`<header>
    <p class="brand">ratta</p>
    <h1>What is in this picture?</h1>
    <dl class="facts">
      ${Object.entries(facts).map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}
    </dl>
    ${notes.map((note) => html`<p class="note">${note}</p>`)}
  </header>`;
}

function Access() {
  const connection = link.use();
  const accepted = token.use();
  const all = jobs.use();
  const isSaidBelow = !inStage(all, "waiting").length && inStage(all, "failed").some((job) => job.error.isUnreachable);
  useEffect(() => void (connection === "open" && retry((error) => error.isUnreachable)), [connection]);
  const check = (given) => signIn(given).then(() => retry((error) => error.status === NEEDS_TOKEN));
  return html`
    ${(connection === "locked" || accepted) && html`<${TokenForm} check=${check} />`}
    ${connection === "locked" && accepted && html`<${Banner}>The server no longer takes that token.<//>`}
    ${connection === "lost" && !isSaidBelow && html`<${Banner}>The server cannot be reached, or does not answer.<//>`}`;
}

render(html`<${App} />`, document.getElementById("app"));
listenForPictures();
refresh();
