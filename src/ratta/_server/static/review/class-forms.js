// The dialogs that edit, merge and delete a class. Each sends the class as it showed it, to be sure that it still is.
import { get } from "../shared/api.js";
import { counted, html, number, useState } from "../shared/ui.js";
import { ChangeDialog } from "./changes.js";
import { lineageOf, project, tree } from "./project.js";

const labelsOf = (each) => each.taught + each.audited;
const typedOf = (each) => ({
  name: each?.name ?? "",
  prompt: each?.prompt ?? "",
  descriptions: each?.descriptions.join("\n") ?? "",
});

/** The class as it was when the dialog opened, and a way to fetch it anew. */
export function useSeen(of) {
  const [seen, setSeen] = useState(of);
  const lookAgain = async () => {
    const now = (await get("api/classes")).classes.find((each) => each.id === of.id);
    if (now) setSeen(now);
    return now;
  };
  return [seen, lookAgain];
}

export function Field({ title, hint, as = "input", value, onChange, ...others }) {
  return html`<label class="field">
    <span>${title}</span>
    <${as} value=${value} autocomplete="off" onInput=${(event) => onChange(event.target.value)} ...${others} />
    ${hint && html`<span class="faint">${hint}</span>`}
  </label>`;
}

/** With no class, it adds one. */
export function Edit({ of, longest, save, onClose }) {
  const [seen, lookAgain] = useSeen(of);
  const [typed, setTyped] = useState(typedOf(of));
  const field = (key) => ({ value: typed[key], onChange: (text) => setTyped((old) => ({ ...old, [key]: text })) });
  const texts = { ...typed, descriptions: typed.descriptions.split("\n") };
  const submit = () => (of ? save("edit", { id: seen.id, stamp: seen.stamp, ...texts }) : save("add", texts));
  // What the user has not touched follows the other person's change.
  const takeTheirs = async () => {
    const before = typedOf(seen);
    const theirs = typedOf((await lookAgain()) ?? seen);
    const kept = (old) => Object.entries(old).filter(([key, text]) => text !== before[key]);
    setTyped((old) => ({ ...theirs, ...Object.fromEntries(kept(old)) }));
  };
  const isOvertaken = seen !== of;
  return html`<${ChangeDialog} title=${of ? `Edit “${of.name}”` : "Add a class"} save=${submit} onClose=${onClose}
    action=${isOvertaken ? "Save over theirs" : "Save"} onConflict=${takeTheirs}>
    <${Field} title="Name" required ...${field("name")} hint=${of && "Its labels stay with it."} />
    <${Field} title="Prompt" placeholder=${typed.name} ...${field("prompt")}
      hint="The words that the model reads, which matter if the name is a code or jargon. A new name leaves them as they are." />
    <${Field} title="Descriptions" as="textarea" rows="6" ...${field("descriptions")}
      hint=${`What it looks like, one a line. Each text may have ${number(longest)} characters.`} />
    ${isOvertaken && html`<dl class="theirs">
      <dt>Their name</dt><dd>${seen.name}</dd>
      <dt>Their prompt</dt><dd>${seen.prompt}</dd>
      <dt>Their descriptions</dt>${seen.descriptions.map((text) => html`<dd>${text}</dd>`)}
      ${!seen.descriptions.length && html`<dd>None</dd>`}
    </dl>`}
  <//>`;
}

export function Move({ of, save, onClose }) {
  const [group, setGroup] = useState(lineageOf(tree().byId.get(of.id)).at(-1)?.name ?? "");
  const submit = () => save("move", { id: of.id, group: group.trim() || null });
  return html`<${ChangeDialog} title=${`Move “${of.name}”`} action="Move" save=${submit} onClose=${onClose}>
    <${Field} title="Group" list="groups" value=${group} onChange=${setGroup}
      hint="A new name makes a new group, and no name puts it at the top. Its labels go with it." />
    <datalist id="groups">${project.get().groups.map((each) => html`<option key=${each.id} value=${each.name} />`)}</datalist>
  <//>`;
}

export function Several({ save, onClose }) {
  return html`<${ChangeDialog} title="Let an image have several classes?" action="Allow several" onClose=${onClose}
    save=${() => save("several", {})}>
    <p>You will then tick every class that an image shows, and confirm them with Enter. Each label so far stays, and
      means that its image has that class and no other.</p>
  <//>`;
}

export function Merge({ of, classes, save, onClose }) {
  const [seen, lookAgain] = useSeen(of);
  const [intoId, setIntoId] = useState("");
  const others = classes.filter((each) => each.id !== of.id);
  const into = others.find((each) => String(each.id) === intoId);
  const submit = () => save("merge", { id: seen.id, stamp: seen.stamp, into: into.id, into_stamp: into.stamp });
  return html`<${ChangeDialog} title=${`Merge “${seen.name}”`} action="Merge" save=${submit} onClose=${onClose}
    onConflict=${lookAgain} isReady=${Boolean(into)}>
    <label class="field"><span>Into</span>
      <select value=${intoId} onChange=${(event) => setIntoId(event.target.value)}>
        <option value="">Choose a class</option>
        ${others.map((each) => html`<option key=${each.id} value=${each.id}>${each.name}</option>`)}
      </select>
    </label>
    <p>${into ? `“${into.name}”` : "That class"} keeps its name, and gains the ${counted(labelsOf(seen), "label")}, the
      prompt and the descriptions of “${seen.name}”.</p>
  <//>`;
}

export function Delete({ of, save, onClose }) {
  const [seen, lookAgain] = useSeen(of);
  const labels = labelsOf(seen);
  const submit = () => save("delete", { id: seen.id, stamp: seen.stamp, labels });
  return html`<${ChangeDialog} title=${`Delete “${seen.name}”`} action="Delete" save=${submit} onClose=${onClose}
    onConflict=${lookAgain}>
    <p>${labels ? `${counted(labels, "image loses its", "images lose their")} label. To keep labels, merge the class instead.`
      : "It has no labels."}</p>
    ${seen.audited > 0 && html`<p>The audit will ask again about ${number(seen.audited)} of them.</p>`}
    <p>The model will sort its images into the other classes. No file is deleted, and Undo brings everything back.</p>
  <//>`;
}
