// Export: the answers in each format.
import { get } from "../shared/api.js";
import { Banner, counted, html, store, useEffect, useLoaded, useRef, useState } from "../shared/ui.js";
import { ChangeDialog } from "./changes.js";
import { Import } from "./import.js";
import { send, unsent } from "./outbox.js";
import { link } from "./project.js";

const LOOK_MILLISECONDS = 400;

/** The number of the export that this tab asked for, until its file has been fetched. */
const awaited = store(null);

const fileOf = (job) => `api/export/${job.number}/file`;

/** The server's latest export, whichever tab began it. */
function useJob() {
  const [job, setJob] = useState(null);
  const connection = link.use();
  useEffect(() => {
    let isWanted = true;
    const look = () => get("api/export").then((found) => isWanted && setJob(found), () => {});
    look();
    const timer = job?.running && setInterval(look, LOOK_MILLISECONDS);
    return () => {
      isWanted = false;
      clearInterval(timer);
    };
  }, [job?.running, job?.number, connection]);
  return [job, setJob];
}

export function Export({ state }) {
  const [job, setJob] = useJob();
  const [refusal, setRefusal] = useState(null);
  const [asking, setAsking] = useState(null);
  const waiting = unsent.use().length;
  const { value, error } = useLoaded(() => get("api/export/formats"), [state.images, job?.running, link.use()]);
  if (!value) return html`<p class="panel">${error ? `No formats yet: ${error.message}.` : "Fetching the formats…"}</p>`;

  const start = async (format) => {
    setRefusal(null);
    const started = await send("api/export", { kind: format.kind, beside_images: format.asks });
    awaited.set(started.number);
    setJob(started);
  };
  // Not `disabled`, which would drop the keyboard's place.
  const isHeld = Boolean(waiting || job?.running || !state.images);
  const choose = (format) => isHeld || (format.asks ? setAsking(format) : start(format).catch(setRefusal));
  return html`<div class="exchange">
    <section class="panel">
      <h2>Export</h2>
      <p class="faint">Every image with its label, and whether a person or the model gave it.</p>
      ${!state.images && html`<p class="note">There is nothing to export until an image is indexed.</p>`}
      ${state.images > 0 && state.indexing.running && html`<p class="note">An export now holds only the images indexed so far.</p>`}
      <div class="job" role="status">
        ${waiting > 0 && html`<p>Waiting for ${counted(waiting, "answer")} to be saved.</p>`}
        ${refusal ? html`<${Banner}>Nothing was exported: ${refusal.message}.<//>` : job && html`<${Job} job=${job} />`}
      </div>
      ${value.formats.map((format) => html`<div class="format" key=${format.kind}>
        <div><h3>${format.title}</h3><p class="faint">${format.summary}</p></div>
        <button aria-disabled=${isHeld} aria-label=${`${verbOf(format)} ${format.title}`} onClick=${() => choose(format)}>
          ${verbOf(format)}
        </button>
      </div>`)}
    </section>
    <div><${Import} state=${state} waiting=${waiting} /><${Command} formats=${value.formats} job=${job} /></div>
    ${asking && html`<${ChangeDialog} title="Write side-cars beside the images?" action="Write side-cars"
      save=${() => start(asking)} onClose=${() => setAsking(null)}>
      <p>Each of ${counted(state.images, "image")} in <code>${value.archive}</code> gets an .xmp file beside it, with its
        label as a keyword.</p>
      <p>A side-car that is there already keeps what it holds, and no image is changed. Undo does not reach these files.</p>
    <//>`}
  </div>`;
}

const verbOf = (format) => (format.suffix ? "Download" : "Write");

function Job({ job }) {
  const file = useRef();
  useEffect(() => {
    if (job.running || job.number !== awaited.get()) return;
    awaited.set(null);
    file.current?.click();
  }, [job]);
  if (job.running) return html`<p class="indexing"><progress /> Exporting: ${job.title}. You can go on working.</p>`;
  if (job.error) return html`<${Banner}>${job.title} failed: ${job.error}.<//>`;
  const place = job.download
    ? html`<a ref=${file} href=${fileOf(job)} download>${job.output}</a>`
    : html`<code>${job.output}</code>`;
  return html`
    <p><b>${job.title}</b>: done, from ${counted(job.images, "image")}. ${place}</p>
    ${!job.download && job.kind !== "xmp" && html`<p class="faint">
      It lies in a hidden folder, so that its copies are not indexed. Move it out of the archive to use it, or
      the next export will bring it up to date.
    </p>`}
    ${job.failed > 0 && html`<p class="note">${counted(job.failed, "image")} could not be exported. The terminal names each.</p>`}
    ${job.notes.length > 0 && html`<details><summary>Messages</summary>${job.notes.map((note) => html`<p class="faint">${note}</p>`)}</details>`}`;
}

function Command({ formats, job }) {
  const [kind, setKind] = useState(null);
  const shown = formats.find((each) => each.kind === (kind ?? job?.kind)) ?? formats[0];
  return html`<section class="panel">
    <h2>From a terminal</h2>
    <p><select aria-label="Format" value=${shown.kind} onChange=${(event) => setKind(event.target.value)}>
      ${formats.map((each) => html`<option value=${each.kind}>${each.title}</option>`)}
    </select></p>
    <code class="command">${shown.command}</code>
  </section>`;
}
