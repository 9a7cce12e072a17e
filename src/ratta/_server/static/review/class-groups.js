// The dialogs that make a class from pictures. Only those that were shown and left ticked become new labels.
import { get } from "../shared/api.js";
import { counted, html, number, Picture, useLoaded, useState } from "../shared/ui.js";
import { ChangeDialog } from "./changes.js";
import { Field, useSeen } from "./class-forms.js";
import { fileName, thumbnailOf } from "./project.js";

const GROUP_COUNTS = [2, 3, 4, 6, 8];
const USUAL_COUNT = 4;

function useSet() {
  const [members, setMembers] = useState([]);
  const put = (member, isIn) => setMembers((old) => [...old.filter((each) => each !== member), ...(isIn ? [member] : [])]);
  return { has: (member) => members.includes(member), put };
}

/** By id, the label that each ticked picture had when it was shown. */
function ticked(groups, unticked) {
  const pictures = groups.flatMap((group) => group.pictures).filter(({ id }) => !unticked.has(id));
  return Object.fromEntries(pictures.map(({ id, label }) => [id, label]));
}

const sizeOf = (labels) => Object.keys(labels).length;

function Ticks({ group, unticked }) {
  // A picture that cannot be fetched has not been seen.
  return html`<div class="ticks">
    ${group.pictures.map(({ id, source }) => html`<label key=${id} onErrorCapture=${() => unticked.put(id, true)}>
      <input type="checkbox" checked=${!unticked.has(id)} onChange=${(event) => unticked.put(id, !event.target.checked)} />
      <${Picture} src=${thumbnailOf(id)} alt=${fileName(source)} />
    </label>`)}
  </div>`;
}

export function Split({ of, save, onClose }) {
  const [seen, lookAgain] = useSeen(of);
  const [count, setCount] = useState(USUAL_COUNT);
  const [turn, setTurn] = useState(0);
  const [name, setName] = useState("");
  const chosen = useSet();
  const unticked = useSet();
  const { value: loaded, error } = useLoaded(() => get("api/classes/groups", { id: of.id, count }), [count, turn]);
  const groups = loaded ?? [];

  const leaving = groups.filter((group) => chosen.has(group));
  const shown = ticked(leaving, unticked);
  const taught = leaving.flatMap((group) => Object.entries(group.taught)).filter(([id]) => !unticked.has(id));
  const going = { ...Object.fromEntries(taught), ...shown };
  const staying = ticked(groups.filter((group) => !chosen.has(group)), unticked);
  const submit = () => save("split", { id: seen.id, stamp: seen.stamp, name, going, staying });
  const groupAgain = () => {
    setTurn(turn + 1);
    return lookAgain();
  };
  const isReady = leaving.length > 0 && leaving.length < groups.length && sizeOf(going) > 0;
  return html`<${ChangeDialog} title=${`Split “${seen.name}”`} action="Split" save=${submit} onClose=${onClose}
    onConflict=${groupAgain} isReady=${isReady} wide>
    <p>Choose the groups that go to a new class. Every ticked picture becomes a label for its side, so untick any
      that does not belong there.</p>
    <p><label>Groups by look ${" "}
      <select value=${count} onChange=${(event) => setCount(Number(event.target.value))}>
        ${GROUP_COUNTS.map((each) => html`<option>${each}</option>`)}
      </select>
    </label></p>
    ${error && html`<p class="note">The images cannot be grouped: ${error.message}.</p>`}
    ${!error && groups.length < 2 && html`<p role="status">${loaded ? "It has too few images to split." : "Grouping…"}</p>`}
    ${groups.length > 1 && groups.map((group, at) => html`<fieldset class="group ${chosen.has(group) ? "chosen" : ""}">
      <legend><label>
        <input type="checkbox" checked=${chosen.has(group)} onChange=${(event) => chosen.put(group, event.target.checked)} />
        ${" "}Move group ${at + 1}${" "}
        <span class="faint">about ${counted(group.images, "image")}, ${number(sizeOf(group.taught))} labelled</span>
      </label></legend>
      <${Ticks} group=${group} unticked=${unticked} />
    </fieldset>`)}
    <${Field} title="Name of the new class" required value=${name} onChange=${setName} />
    <p role="status">${isReady
      ? `The new class gets ${counted(sizeOf(going), "label")}, of which ${number(taught.length)} move from “${seen.name}”.
        ${counted(sizeOf(staying), "ticked picture is", "ticked pictures are")} labelled “${seen.name}”.`
      : "Choose at least one group to move, and leave at least one."}</p>
    ${seen.audited > 0 && html`<p class="faint">The audit will ask again about its ${counted(seen.audited, "image")} of
      this class, since only you can say on which side each falls.</p>`}
  <//>`;
}

export function Found({ group, save, onClose }) {
  const [name, setName] = useState("");
  const unticked = useSet();
  const going = ticked([group], unticked);
  return html`<${ChangeDialog} title="A new class" action="Add the class" save=${() => save("found", { name, going })}
    onClose=${onClose} isReady=${sizeOf(going) > 0}>
    <${Field} title="Name" required value=${name} onChange=${setName} />
    <${Ticks} group=${group} unticked=${unticked} />
    <p role="status">${counted(sizeOf(going), "ticked picture becomes its label", "ticked pictures become its labels")}.
      Untick any that does not belong.</p>
    <p class="faint">The audit will ask again about any image that it has as “none of these”.</p>
  <//>`;
}
