// Teach: the images whose labels would help the model most, or those likeliest to be of one class.
import { address, counted, go, html } from "../shared/ui.js";
import { tree } from "./project.js";
import { Queue } from "./queue.js";
import { Undo } from "./undo.js";

const labelsIn = (node) => (tree().children.get(node.id) ?? []).reduce((sum, each) => sum + labelsIn(each), node.labels);

export function Teach({ state, query }) {
  const sought = tree().nodes.find((each) => String(each.id) === query.find);
  const asked = sought ? { kind: "find", class_id: sought.id } : { kind: "teach" };
  const choose = ({ target }) => {
    target.blur(); // A number key would otherwise choose again here.
    go("teach", { find: target.value });
  };
  return html`
    <div class="row goal">
      <select aria-label="What to ask about" value=${sought?.id ?? ""} onChange=${choose}>
        <option value="">The images that teach most</option>
        ${tree().nodes.map((each) => html`<option key=${each.id} value=${each.id}>Find “${each.name}”</option>`)}
      </select>
      <span class="faint">${sought
        ? `${counted(labelsIn(sought), "image")} found so far.`
        : html`To label the whole archive, <a href=${address("finish")}>set a goal</a>.`}</span>
    </div>
    <${Queue} key=${sought?.id ?? 0} state=${state} asked=${asked}>
      <p class="panel" role="status">No image is left to ask about.</p>
      <${Undo} />
    <//>`;
}
