// Classes: each with its counts and pictures, the ways to change it, and groups that may be new ones.
import { get } from "../shared/api.js";
import { address, Banner, counted, html, number, Picture, useLoaded, useState } from "../shared/ui.js";
import { Delete, Edit, Merge, Move, Several } from "./class-forms.js";
import { Found, Split } from "./class-groups.js";
import { ClassTree } from "./class-tree.js";
import { change } from "./outbox.js";
import { lineageOf, link, thumbnailOf, tree } from "./project.js";
import { matching } from "./search.js";
import { Undo } from "./undo.js";

const CLASSES_A_PAGE = 48;
const SEARCH_FROM = 12;
const PICTURES_SHOWN = 6;
const DIALOGS = { Edit, Move, Merge, Split, Delete };

const save = (action, body) => change(`api/classes/${action}`, body);

export function Classes({ state }) {
  const connection = link.use();
  const { value, error } = useLoaded(() => get("api/classes"), [state.revision, state.version, connection]);
  const [opened, setOpened] = useState(null);
  const [search, setSearch] = useState("");
  const [most, setMost] = useState(CLASSES_A_PAGE);
  if (!value) return html`<p class="panel">${error ? `No classes yet: ${error.message}.` : "Fetching the classes…"}</p>`;

  const { longest } = value;
  const classes = value.classes.filter((each) => !tree().children.has(each.id));
  const matches = search.trim() ? matching(classes, search) : classes;
  const open = (Form, props) => setOpened({ Form, props });
  return html`
    <div class="row class-tools">
      <button class="primary" onClick=${() => open(Edit, {})}>Add a class</button>
      ${(classes.length > SEARCH_FROM || search) && html`<input type="search" aria-label="Find a class"
        placeholder="Find a class" value=${search} onInput=${(event) => setSearch(event.target.value)} />`}
      <span class="faint">${counted(classes.length, "class", "classes")}${state.learning && ". The model is catching up."}</span>
      ${!state.several && html`<button class="quiet" onClick=${() => open(Several, {})}>Several an image…</button>`}
      <${Undo} />
    </div>
    ${error && !error.isUnreachable && html`<${Banner}>These may be out of date: ${error.message}.<//>`}
    ${state.groups.length > 0 && html`<${ClassTree} cards=${value.classes} open=${open} />`}
    <div class="class-cards">
      ${matches.slice(0, most).map((each) => html`<${Card} key=${each.id} of=${each} open=${open}
        isAlone=${classes.length === 1} />`)}
    </div>
    ${!matches.length && html`<p class="faint">No class matches.</p>`}
    ${matches.length > most && html`<p><button onClick=${() => setMost(most + CLASSES_A_PAGE)}>
      Show more of the other ${number(matches.length - most)}
    </button></p>`}
    <${Possible} state=${state} open=${open} />
    ${opened && html`<${opened.Form} ...${opened.props} classes=${classes} longest=${longest} save=${save}
      onClose=${() => setOpened(null)} />`}
  `;
}

function Card({ of, open, isAlone }) {
  const labels = counted(of.taught + of.audited, "label");
  const answers = of.answers == null ? "no answers yet" : `${number(of.answers)} more by the model`;
  const lineage = lineageOf(tree().byId.get(of.id)).map((each) => each.name).join(" › ");
  const browse = address("browse", { class: of.id });
  return html`<section class="panel class-card" aria-label=${of.name}>
    <h2><a href=${browse}>${of.name}</a></h2>
    <p class="faint">${lineage && `In ${lineage} · `}${labels} · ${answers}${of.descriptions.length > 0 && ` · ${counted(of.descriptions.length, "description")}`}</p>
    ${of.prompt !== of.name && html`<p class="faint caption">The model reads “${of.prompt}”.</p>`}
    <a href=${browse} tabindex="-1" aria-hidden="true"><${Strip} ids=${of.pictures} /></a>
    <div class="row">
      ${Object.entries(DIALOGS).map(([title, Form]) => html`<button aria-label=${`${title} ${of.name}`}
        disabled=${isAlone && (Form === Merge || Form === Delete)} onClick=${() => open(Form, { of })}>${title}</button>`)}
      <a href=${address("teach", { find: of.id })} aria-label=${`Find more of ${of.name}`}>Find more</a>
    </div>
  </section>`;
}

const Strip = ({ ids }) => html`<div class="class-strip">
  ${ids.slice(0, PICTURES_SHOWN).map((id) => html`<${Picture} key=${id} src=${thumbnailOf(id)} loading="lazy" />`)}
</div>`;

function Possible({ state, open }) {
  const { value: groups, error } = useLoaded(() => get("api/classes/possible"), [state.version, link.use()]);
  let summary = "These fit no class, or lie far from every label. They may also be a side of a class that you have not taught.";
  if (!groups?.length) summary = "No group stands out. It can tell more once each class has about four labels, or you have answered “none of these”.";
  if (!groups) summary = error ? `None yet: ${error.message}.` : "Looking…";
  return html`<section class="possible" aria-label="Possible new classes">
    <h2>Possible new classes</h2>
    <p class="faint">${summary}</p>
    <div class="class-cards">
      ${groups?.map((group) => html`<div class="panel class-card">
        <h3>About ${counted(group.images, "image")}</h3>
        <${Strip} ids=${group.pictures.map((each) => each.id)} />
        <div class="row">
          <button disabled=${state.learning} onClick=${() => open(Found, { group })}>Name this group</button>
        </div>
      </div>`)}
    </div>
  </section>`;
}
