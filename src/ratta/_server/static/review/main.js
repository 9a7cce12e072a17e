// The frame of the page: signing in, and the tabs.
import { post } from "../shared/api.js";
import { html, render, route, Tabs, TokenForm, useEffect, useKeys } from "../shared/ui.js";
import { Indexing, Saving, Totals } from "./alerts.js";
import { Audit } from "./audit.js";
import { Browse } from "./browse.js";
import { Classes } from "./classes.js";
import { Export } from "./export.js";
import { Finish } from "./finish.js";
import { History } from "./history.js";
import { takeBack, watchOtherTabs } from "./outbox.js";
import { link, project, refresh } from "./project.js";
import { Teach } from "./teach.js";

const VIEWS = { finish: Finish, teach: Teach, browse: Browse, classes: Classes, audit: Audit, history: History, export: Export };
const TITLES = Object.fromEntries(Object.entries(VIEWS).map(([name, View]) => [name, View.name]));

/** By view, the query that its tab returns to. */
const queries = {};

const signIn = (token) => post("token", { token });

function App() {
  const state = project.use();
  const { view, query } = route.use();
  const connection = link.use();
  const current = Object.hasOwn(VIEWS, view) ? view : "finish";
  if (current === "browse") queries.browse = { ...query, open: "" };
  useEffect(() => void (state && watchOtherTabs()), [Boolean(state)]);
  useEffect(() => void (document.title = `${TITLES[current]} · ratta`), [current]);
  useKeys({ u: takeBack });
  return html`
    <header class="top">
      <h1><span class="brand">ratta</span> <span class="project">${state?.name}</span></h1>
      ${state && html`<${Totals} state=${state} />`}
    </header>
    ${connection === "locked" && html`<${TokenForm} check=${(token) => signIn(token).then(refresh)} />
      <p class="faint">The token is at the end of the address that <code>ratta review</code> printed.</p>`}
    ${state && html`<${Tabs} views=${TITLES} current=${current} queries=${queries} />`}
    <div class="alerts"><${Saving} connection=${connection} /></div>
    ${state && html`<${Indexing} state=${state} /><main><${VIEWS[current]} state=${state} query=${query} /></main>`}
  `;
}

const token = new URLSearchParams(location.search).get("token");
// Without its last slash the page is about to load again, and needs the token then.
if (token && location.pathname.endsWith("/")) {
  // It leaves the address, so that no bookmark or screenshot carries it. A wrong one leads to the form.
  history.replaceState(null, "", location.pathname + location.hash);
  await signIn(token).catch(() => {});
}
render(html`<${App} />`, document.getElementById("app"));
refresh();
