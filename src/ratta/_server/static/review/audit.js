// Audit: random images with the model's answer hidden, and then what they say of the whole archive.
import { get } from "../shared/api.js";
import { address, Banner, counted, go, html, number, Picture, useEffect, useLoaded, useState } from "../shared/ui.js";
import { change, done, mark, unsent } from "./outbox.js";
import { atLevel, fileName, labelWith, link, NONE_OF_THESE, project, thumbnailOf, tree, withNone } from "./project.js";
import { Queue } from "./queue.js";
import { Undo } from "./undo.js";

const FIRST_DRAW = 30;
const MOST_DRAWN = 1000;
const SITES_SHOWN = 50;
const SUSPECTS_SHOWN = 12;

const showResults = () => go("audit", {}, { replace: true });

export function Audit({ state, query }) {
  const answered = unsent.use().filter((entry) => entry.purpose === "audit").length;
  if (!query.answer) return html`<${Results} state=${state} />`;
  const kind = query.answer === "skipped" ? "skipped" : "audit";
  return html`
    <div class="row goal">
      ${kind === "audit" && html`<span class="faint" id="left">${counted(Math.max(0, state.waiting - answered), "image")} to go.</span>`}
      <a href=${address("audit")}>Stop here, and see the results</a>
    </div>
    <${Queue} key=${kind} state=${state} asked=${{ kind }}><${Over} /><//>`;
}

function Over() {
  useEffect(showResults, []);
  return null;
}

function Results({ state }) {
  const { value: status, error } = useLoaded(() => get("api/status"), [state.started, state.version, state.draws, link.use()]);
  const [refusal, setRefusal] = useState(null);
  if (!status) return html`<p class="panel">${error ? `No figures yet: ${error.message}.` : "Working it out…"}</p>`;

  const left = status.images - status.labelled;
  const advised = Math.min((status.audited && status.audits_needed) || FIRST_DRAW, left, MOST_DRAWN);
  const answer = () => go("audit", { answer: "drawn" });
  const draw = (asked) => change("api/audit", asked).then(answer, setRefusal);
  const submit = (event) => {
    event.preventDefault();
    draw({ count: Number(event.target.elements.count.value) });
  };
  return html`
    ${refusal && html`<${Banner}>The audit is as it was: ${refusal.message}.<//>`}
    <section class="panel">
      <${Accuracy} status=${status} />
      <p class="advice" id="advice">${status.advice}</p>
      ${status.warnings.map((warning) => html`<p class="note">${warning}</p>`)}
      <form class="row" onSubmit=${submit}>
        ${state.waiting > 0 && html`
          <button type="button" class="primary" onClick=${answer}>Answer the ${number(state.waiting)} drawn</button>
          <button type="button" onClick=${() => change("api/audit/release").catch(setRefusal)}
            title="They can then be taught and browsed like any other image">Release them</button>`}
        ${left > 0 && !state.waiting && html`<button class="primary" disabled=${state.indexing.running}>Audit</button>
          <label><input name="count" type="number" min="1" max=${MOST_DRAWN} required key=${advised}
            defaultValue=${advised} /> ${status.audited ? "more " : ""}random images</label>`}
        ${status.skipped > 0 && html`<button type="button" onClick=${() => go("audit", { answer: "skipped" })}>
          Answer the ${number(status.skipped)} passed over
        </button>`}
        ${state.indexing.running && html`<span class="faint">An audit waits until every image is indexed.</span>`}
      </form>
      <div class="row actions"><${Undo} /></div>
    </section>
    <${Counts} status=${status} classes=${atLevel(status.level)} />
    <${Sites} status=${status} />
    <div class="pair"><${Suspects} status=${status} /><${Confusions} status=${status} /></div>`;
}

/** Rounded outwards, so that an interval is never shown narrower than it is. */
const between = ({ low, high }, unit = "") => `${number(Math.floor(low))}${unit} and ${number(Math.ceil(high))}${unit}`;

function Accuracy({ status: { accuracy, overall, majority, audited, events } }) {
  if (!accuracy) {
    return html`<h2>Its accuracy is not yet known</h2>
      <p class="faint">The images that you taught were chosen, so they cannot tell. Random ones can.</p>
      <${Majority} majority=${majority} />`;
  }
  return html`<h2 id="overall">Between ${between(overall, "%")} of all the labels are right</h2>
    <${Range} interval=${overall} whole=${100} />
    <p id="accuracy">That rests on ${counted(audited, events == null ? "random image" : "random burst")}, and counts your own labels as right.${" "}
      The model alone is between ${between(accuracy, "%")} right on the images that nobody taught.</p>
    <${Majority} majority=${majority} />`;
}

function Majority({ majority }) {
  if (!majority) return null;
  const { label, share, missed } = majority;
  return html`<p id="majority">Always answering “${label}” would be about ${number(share)}% right, so look at the recall of the
    other classes.${missed && ` Between ${between(missed)} of their images are missed.`}</p>`;
}

function Range({ interval: { estimate, low, high }, whole }) {
  const share = (value) => `${(100 * value) / (whole || 1)}%`;
  return html`<div class="range" aria-hidden="true">
    <span class="span" style=${{ left: share(low), width: share(high - low) }} />
    <span class="point" style=${{ left: share(estimate) }} />
  </div>`;
}

function Figure({ interval, kind, unit = "" }) {
  if (!interval) return html`<td class="faint">not known</td>`;
  const { estimate, low, high } = interval;
  return html`<td class=${kind}>${number(estimate)}${unit} <span class="faint">${number(Math.floor(low))} to ${number(Math.ceil(high))}</span></td>`;
}

function Counts({ status: { counts, accuracy, classes: figures, events }, classes }) {
  // An object puts names that are numbers first, so the order comes from the classes.
  const listed = withNone(classes).filter(({ name }) => Object.hasOwn(counts, name));
  return html`<section class="panel">
    <h2>Each class</h2>
    <p class="faint">${accuracy
      ? "Corrected by the audit, with 95% intervals. Precision is the share of a class's labels that are right, and recall the share of its images that were found."
      : "The model's own count, unchecked."}</p>
    <table class="counts">
      <thead><tr><th>Class</th><th>${events == null ? "Images" : "Bursts"}</th>${accuracy && html`<th class="share">Share</th><th>Precision</th><th>Recall</th>`}<td /></tr></thead>
      <tbody>${listed.map(({ id, name }) => html`<tr key=${id}>
        <th scope="row">${name}</th>
        ${accuracy
          ? html`<${Figure} interval=${counts[name]} /><${Figure} kind="share" interval=${figures[name]?.prevalence} unit="%" />
            <${Figure} interval=${figures[name]?.precision} unit="%" /><${Figure} interval=${figures[name]?.recall} unit="%" />`
          : html`<td>${number(counts[name].estimate)}</td>`}
        <td>${id !== NONE_OF_THESE && html`<a href=${address("teach", { find: id })} aria-label=${`Find more of ${name}`}>Find</a>`}</td>
      </tr>`)}</tbody>
    </table>
  </section>`;
}

function Sites({ status: { sites, accuracy } }) {
  const worstFirst = Object.entries(sites ?? {}).sort(([, a], [, b]) => a.overall.estimate - b.overall.estimate);
  if (!accuracy || worstFirst.length < 2) return null;
  return html`<section class="panel">
    <h2>${worstFirst.length > SITES_SHOWN ? `The ${SITES_SHOWN} sites with the least right labels` : "Each site"}</h2>
    <table class="counts sites">
      <thead><tr><th>Site</th><th>Images</th><th>Audited</th><th>Right</th></tr></thead>
      <tbody>${worstFirst.slice(0, SITES_SHOWN).map(([name, site]) => html`<tr key=${name}>
        <th scope="row">
          <a href=${address("browse", { site: name })}>${name}</a>
          ${site.is_worse && html` <span class="change">does worse than the others</span>`}
        </th>
        <td>${number(site.images)}</td><td>${number(site.audited)}</td><${Figure} interval=${site.overall} unit="%" />
      </tr>`)}</tbody>
    </table>
  </section>`;
}

function Confusions({ status: { confusions, audited } }) {
  if (!audited) return null;
  return html`<section class="panel">
    <h2>What it confuses</h2>
    ${!confusions.length && html`<p class="faint">It made no mistake in the audit.</p>`}
    ${confusions.map(({ label, answer, images }) => html`<p>
      <b>${label}</b> taken for <b>${answer}</b> <span class="faint">${counted(images, "time")}</span>
    </p>`)}
  </section>`;
}

function Suspects({ status: { suspects } }) {
  const settled = done.use().map((each) => each.suspect);
  const find = (name) => withNone(tree().nodes).find((each) => each.name === name)?.id;
  const idOf = (name) => find(name) ?? labelWith(name.split(";").map(find));
  // A label that is given a second time is confirmed, and no longer a suspect.
  const settle = ({ id, label }, name) => () => mark(
    { action: "label", images: { [id]: idOf(label) }, class_id: idOf(name) },
    { summary: name === label ? `Left as “${name}”` : `Changed to “${name}”`, imageId: id, suspect: `${id} ${label}` },
  );
  const open = suspects.filter(({ id, label }) => !settled.includes(`${id} ${label}`));
  return html`<section class="panel">
    <h2>Labels to look at again</h2>
    <p class="faint">${open.length ? "Your other labels point elsewhere. You may well be right." : "None stands out."}</p>
    ${open.slice(0, SUSPECTS_SHOWN).map((each) => html`<div class="suspect" key=${each.id}>
      <a href=${address("browse", { open: each.id })}>
        <${Picture} src=${thumbnailOf(each.id)} alt=${`Open ${fileName(each.image)}`} />
      </a>
      <div>
        <p>Labelled <b>${each.label}</b>, but it looks like <b>${each.suggested}</b>.</p>
        <div class="row" data-answers>
          ${project.get().several
            ? html`<button onClick=${() => go("browse", { open: each.id })}>Open it</button>`
            : html`<button onClick=${settle(each, each.suggested)}>Change it</button>`}
          <button onClick=${settle(each, each.label)}>Leave it</button>
        </div>
      </div>
    </div>`)}
    ${open.length > SUSPECTS_SHOWN && html`<p class="faint">And ${number(open.length - SUSPECTS_SHOWN)} more.</p>`}
  </section>`;
}
