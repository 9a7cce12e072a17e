// What the page knows of the project, kept fresh by asking the server every so often.
import { get, NEEDS_TOKEN, promptly } from "../shared/api.js";
import { reconnections, store } from "../shared/ui.js";

export const NONE_OF_THESE = 0;
const LOOK_MILLISECONDS = 1500;
const SOON_MILLISECONDS = 300;

/** The answer of api/state, or null before the first. `version` rises whenever the model's answers may have. */
export const project = store(null);
/** "open", "lost", "locked" (it needs the token), or "replaced" (another project has taken the port). */
export const link = store("open");

let timer;
let latest = 0;

export async function refresh() {
  const turn = ++latest;
  clearTimeout(timer);
  try {
    const state = await get("api/state", null, promptly());
    if (turn !== latest) return;
    const known = project.get();
    const isOther = known && known.key !== state.key;
    if (!isOther && JSON.stringify(known) !== JSON.stringify(state)) project.set(state);
    if (known && (known.started !== state.started || link.get() !== "open")) reconnections.set(reconnections.get() + 1);
    link.set(isOther ? "replaced" : "open");
  } catch (error) {
    if (turn !== latest) return;
    link.set(error.status === NEEDS_TOKEN ? "locked" : "lost");
  }
  timer = setTimeout(refresh, link.get() === "open" && project.get()?.learning ? SOON_MILLISECONDS : LOOK_MILLISECONDS);
}

// A label is the id of a class or a group, or a list of ids.
export const idsIn = (label) => [label ?? []].flat().filter((id) => id !== NONE_OF_THESE);
export const labelWith = (ids) => (ids.length > 1 ? [...ids].sort((a, b) => a - b) : (ids[0] ?? NONE_OF_THESE));
export const isSame = (label, other) => String(label) === String(other);

const trees = new WeakMap();

/** The classes and groups: all of them, each `byId`, and the `children` of each group, or of null for the top. */
export function tree() {
  const state = project.get();
  if (!trees.has(state)) {
    const nodes = [...state.groups, ...state.classes];
    const children = new Map([[null, []], ...state.groups.map((each) => [each.id, []])]);
    for (const node of nodes) children.get(node.parent).push(node);
    trees.set(state, { nodes, children, byId: new Map(nodes.map((each) => [each.id, each])) });
  }
  return trees.get(state);
}

/** The groups that a class lies in, from the top down. */
export function lineageOf(node) {
  const parent = tree().byId.get(node?.parent);
  return parent ? [...lineageOf(parent), parent] : [];
}

/** The nodes of one level of the tree, with the classes that lie above it. With no level, the classes. */
export function atLevel(level) {
  const { classes, groups } = project.get();
  if (!level) return classes;
  return [...groups.filter((each) => lineageOf(each).length === level - 1), ...classes.filter((each) => lineageOf(each).length < level)];
}

export function nameOf(label) {
  return idsIn(label).map((id) => tree().byId.get(id)?.name ?? "a class that is gone").join("; ") || "none of these";
}

export const withNone = (classes) => [...classes, { id: NONE_OF_THESE, name: nameOf(NONE_OF_THESE) }];

export const thumbnailOf = (id) => `images/${id}/thumbnail`;
export const previewOf = (id) => `images/${id}/preview`;
export const imageOf = (id) => `images/${id}`;
export const fileName = (source) => source.split(/[\\/]/).pop();
