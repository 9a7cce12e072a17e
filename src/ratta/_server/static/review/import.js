// A file of labels coming back. Nothing is stored before the user has seen what it would change.
import { request } from "../shared/api.js";
import { Banner, counted, html, number, Picture, useState } from "../shared/ui.js";
import { ChangeDialog } from "./changes.js";
import { record } from "./outbox.js";
import { fileName, project, thumbnailOf } from "./project.js";
import { Undo } from "./undo.js";

const LABEL_FILES = ".csv,.tsv,.txt,.xlsx,.json,.jsonl,.ndjson,.zip";

async function upload({ content, ...asked }, choices = {}) {
  const query = new URLSearchParams({ project: project.get().key, ...asked, ...choices });
  return (await request(`api/import?${query}`, { method: "POST", body: content })).json();
}

export function Import({ waiting }) {
  const [{ isSending, file, plan, error }, setOutcome] = useState({});
  const preview = async (event) => {
    event.preventDefault();
    if (isSending || waiting) return;
    const { labels, confirm } = event.target.elements;
    const [chosen] = labels.files;
    setOutcome({ isSending: true });
    try {
      // It is read once, so that what is stored is what was previewed.
      const read = { name: chosen.name, confirm: confirm.checked, content: await chosen.arrayBuffer() };
      setOutcome({ file: read, plan: await upload(read) });
    } catch (refusal) {
      setOutcome({ error: refusal });
    }
    labels.value = ""; // A browser will not read a file that has changed since it was chosen.
  };
  return html`<section class="panel">
    <h2>Import labels</h2>
    <p class="faint">A corrected export, or the labels of another tool. You will see what it changes first.</p>
    <form class="row" onSubmit=${preview}>
      <input name="labels" type="file" aria-label="A file of labels" accept=${LABEL_FILES} required />
      <button aria-disabled=${Boolean(isSending || waiting)}>${isSending ? "Reading…" : "Import"}</button>
      <label class="faint"><input name="confirm" type="checkbox" /> I have checked every label in it, the model's too</label>
    </form>
    ${error && html`<${Banner}>Nothing was imported: ${error.message}<//>`}
    <div class="row actions"><${Undo} /></div>
    ${plan && html`<${Preview} file=${file} first=${plan} onClose=${() => setOutcome({})} />`}
  </section>`;
}

function Preview({ file, first, onClose }) {
  const [plan, setPlan] = useState(first);
  const [prefer, setPrefer] = useState("project");
  const save = async () => {
    const reply = await upload(file, { previewed: plan.revision, prefer });
    if (!reply.revision) return record({ ...reply, summary: `From ${file.name}: ${reply.summary}` });
    setPlan(reply);
    throw new Error("the project has changed meanwhile, so this is a new preview");
  };
  const { labels, replaced, disputed, conflicts, notes } = plan;
  const count = labels + (prefer === "file" ? disputed : 0);
  const side = (value, text) => html`<label>
    <input type="radio" name="prefer" checked=${prefer === value} onChange=${() => setPrefer(value)} /> ${text}
  </label>`;
  return html`<${ChangeDialog} title=${`Import ${file.name}?`} action=${`Store ${counted(count, "label")}`} isReady=${count > 0}
    save=${save} onClose=${onClose}>
    <p>${labels ? `It has ${counted(labels, "new label")}${replaced ? `, replacing ${number(replaced)}` : ""}.` : "It has no new label."}</p>
    ${notes.map((note) => html`<p class="faint">${note}</p>`)}
    ${disputed > 0 && html`
      <p class="note">${counted(disputed, "image was", "images were")} changed both in the file and in the project.</p>
      <div class="conflicts">
        ${conflicts.map((each) => html`<p key=${each.id}>
          <${Picture} class="thumb small" src=${thumbnailOf(each.id)} />
          <span>${fileName(each.image)} is <b>${each.in_file}</b> in the file, and <b>${each.in_project ?? "cleared"}</b> in the project.</span>
        </p>`)}
        ${disputed > conflicts.length && html`<p class="faint">And ${number(disputed - conflicts.length)} more.</p>`}
      </div>
      <p class="row">${side("project", "Keep the project's")}${side("file", "Use the file's")}</p>`}
  <//>`;
}
