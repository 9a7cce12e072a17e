// The classes as a tree. Only the open groups are drawn, so thousands of classes cost little.
import { html, number, useState } from "../shared/ui.js";
import { tree } from "./project.js";

const NODES_AT_ONCE = 100;

/** `draw` gives the row of a class or a group. `order` compares siblings, and `opened` lists groups that start open. */
export function Tree({ parent = null, ...options }) {
  const [most, setMost] = useState(NODES_AT_ONCE);
  const nodes = [...(tree().children.get(parent) ?? [])].sort(options.order ?? (() => 0));
  return html`<ul class="tree">
    ${nodes.slice(0, most).map((node) => html`<${Branch} key=${node.id} node=${node} ...${options} />`)}
    ${nodes.length > most && html`<li>
      <button class="quiet" onClick=${() => setMost(most + NODES_AT_ONCE)}>${number(nodes.length - most)} more</button>
    </li>`}
  </ul>`;
}

function Branch({ node, ...options }) {
  const [isOpen, setOpen] = useState(options.opened?.includes(node.id) ?? false);
  const isGroup = tree().children.has(node.id);
  return html`<li>
    <div class="node">
      ${isGroup && html`<button class="quiet fold" data-repeats aria-expanded=${isOpen} aria-label=${`The classes in ${node.name}`}
        onClick=${() => setOpen(!isOpen)}>${isOpen ? "▾" : "▸"}</button>`}
      ${options.draw(node)}
    </div>
    ${isGroup && isOpen && html`<${Tree} parent=${node.id} ...${options} />`}
  </li>`;
}
