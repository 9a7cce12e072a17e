// The tree of the Classes view, in which a class or a group is dragged into another group.
import { Banner, html, useState } from "../shared/ui.js";
import { Delete, Edit, Move } from "./class-forms.js";
import { change } from "./outbox.js";
import { lineageOf, tree } from "./project.js";
import { Tree } from "./tree.js";

const MOST_SHOWN_OPEN = 40;

/** `cards` are those of api/classes. `open` shows a dialog. */
export function ClassTree({ cards, open }) {
  const [dragged, setDragged] = useState(null);
  const [over, setOver] = useState(undefined);
  const [refusal, setRefusal] = useState(null);
  const { nodes, children } = tree();

  /** The handlers of a place to drop into: a group, or null for the top. */
  const target = (group) => {
    const isInside = group && [group, ...lineageOf(group)].some((each) => each.id === dragged?.id);
    if (!dragged || isInside || dragged.parent === (group?.id ?? null)) return {};
    const onDragOver = (event) => {
      event.preventDefault();
      setOver(group);
    };
    const onDrop = (event) => {
      event.preventDefault();
      change("api/classes/move", { id: dragged.id, group: group?.name ?? null }).then(() => setRefusal(null), setRefusal);
    };
    return { onDragOver, onDrop, onDragLeave: () => setOver(undefined), "data-over": over === group || null };
  };
  const draw = (node) => {
    const isGroup = children.has(node.id);
    const start = (event) => {
      event.dataTransfer.setData("text/plain", node.name);
      setDragged(node);
    };
    const act = (Form) => html`<button class="quiet" aria-label=${`${Form.name} ${node.name} in the tree`}
      onClick=${() => open(Form, { of: cards.find((each) => each.id === node.id) })}>${Form.name}</button>`;
    return html`<div class="limb" draggable="true" onDragStart=${start} onDragEnd=${() => (setDragged(null), setOver(undefined))}
      ...${isGroup ? target(node) : {}}>
      <span class="name">${node.name}</span>
      ${cards.some((each) => each.id === node.id) && (isGroup ? [Move, Edit, Delete] : [Move]).map(act)}
    </div>`;
  };
  return html`<section class="panel class-tree" aria-label="The tree">
    <p class="limb faint" ...${target(null)}>Drag a class or a group onto a group, or here to put it at the top. Its labels go with it.</p>
    ${refusal && html`<${Banner}>Nothing was moved: ${refusal.message}.<//>`}
    <${Tree} draw=${draw} opened=${nodes.length > MOST_SHOWN_OPEN ? [] : [...children.keys()]} />
  </section>`;
}
