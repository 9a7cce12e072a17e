// Changes on their way to the server. A label is kept in the browser's storage until the server has it on disk,
// so neither a lost server nor a closed tab loses one, and no view waits for a reply.
import { CONFLICT, NEEDS_TOKEN, post } from "../shared/api.js";
import { store } from "../shared/ui.js";
import { link, project, refresh } from "./project.js";
import * as storage from "./storage.js";

const RETRY_MILLISECONDS = 1000;
const PATIENCE_MILLISECONDS = 120_000;
const LOOK_MILLISECONDS = 1500;
const FIRST_SERVER_ERROR = 500;
const ORDER_DIGITS = 6;

/** This tab's entries that are not yet saved, oldest first: { key, project, action, images, class_id }. */
export const unsent = store([]);
/** Entries that were not stored, each { entry, error, isConflict, withheld }. The user decides on each. */
export const refused = store([]);
/** How many entries the browser's other tabs have yet to save. */
export const elsewhere = store(0);
/** Why the first unsent entry is held up, if the server is there but cannot store it. */
export const trouble = store(null);
/** What this tab has done and can undo, oldest first: { entry, summary, imageId, restore }. Every view shares it. */
export const done = store([]);

const tab = Math.random().toString(36).slice(2);
const prefix = () => `ratta-${project.get().key}-`;
const storedName = (entry) => `${entry.key}@${tab}`;
let made = 0;
let isSending = false;

// The lock lasts as long as the tab, which tells the others to leave its entries alone.
navigator.locks?.request(tab, () => new Promise(() => {}));

/**
 * `fields` has `action` ("label", "skip" or "clear"), `class_id`, and `images`: by id, the label that the page showed,
 * or null. If someone else has since changed it, the user is asked. `purpose` says why it was asked, and
 * `unchecked` lists the images that were never on the screen. `shown` is the rest of its item in `done`.
 */
export function mark(fields, shown) {
  done.set([...done.get(), { entry: add(fields), ...shown }]);
}

/** Sends a request at once, and gives its reply. */
export const send = (path, body) => post(path, { project: project.get().key, ...body });

/** Makes a change that cannot wait in the outbox, as one to the classes, and gives the server's reply. */
export async function change(path, body) {
  const reply = await send(path, body);
  record(reply);
  await refresh();
  return reply;
}

/** Lets the user undo a change that the server has stored. */
export function record({ change, summary }) {
  if (change != null) done.set([...done.get(), { entry: { change, images: {} }, summary }]);
}

/** Takes back the latest thing that this tab did, whether or not it has been sent. */
export function takeBack() {
  const last = done.get().at(-1);
  if (!last) return;
  const { entry, restore } = last;
  done.set(done.get().slice(0, -1));
  if (unsent.get().includes(entry) && !entry.tried) forget(entry);
  else add({ action: "undo", images: entry.images, of: entry.key, change: entry.change });
  restore?.();
}

/** Sends a refused entry again, now that the user knows what it replaces. */
export function insist({ entry, error }) {
  dismiss({ entry });
  Object.assign(entry.images, error?.details.found);
  enqueue(entry);
}

export const dismiss = ({ entry }) => refused.set(refused.get().filter((each) => each.entry !== entry));

export function discard(entry) {
  forget(entry);
  dismiss({ entry });
  done.set(done.get().filter((each) => each.entry !== entry));
}

/** Keeps taking up what closed tabs left unsent. Should two tabs take one entry, the server stores it once. */
export async function watchOtherTabs(isFirstLook = true) {
  const others = (await storage.names(prefix())).filter((name) => !name.endsWith(`@${tab}`));
  const locks = others.length ? await navigator.locks?.query() : null;
  // Plain HTTP beyond loopback has no locks. There, a tab takes up whatever it finds when it opens.
  const isLeft = (name) => (locks ? !locks.held.some((lock) => name.endsWith(`@${lock.name}`)) : isFirstLook);
  for (const name of others.filter(isLeft)) await adopt(name);
  elsewhere.set(others.filter((name) => !isLeft(name)).length);
  setTimeout(() => watchOtherTabs(false), LOOK_MILLISECONDS);
}

async function adopt(name) {
  const entry = await storage.read(name);
  if (!entry) return;
  await storage.write(storedName(entry), entry);
  await storage.remove(name);
  enqueue(entry);
}

addEventListener("beforeunload", (event) => {
  if (unsent.get().length) event.preventDefault();
});

function add(fields) {
  const order = `${Date.now()}-${String(made++).padStart(ORDER_DIGITS, "0")}`;
  const entry = { key: `${prefix()}${order}-${tab}`, project: project.get().key, ...fields };
  enqueue(entry);
  return entry;
}

async function enqueue(entry) {
  storage.write(storedName(entry), entry);
  unsent.set([...unsent.get(), entry]);
  if (isSending) return;
  isSending = true;
  while (unsent.get().length) {
    const isSettled = link.get() === "open" && (await deliver(unsent.get()[0]));
    if (!isSettled) await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
  }
  isSending = false;
}

async function deliver(entry) {
  entry.tried = true;
  const target = entry.of && refused.get().find((each) => each.entry.key === entry.of);
  if (target) discard(target.entry);
  try {
    const path = entry.action === "undo" ? "api/undo" : "api/labels";
    const reply = await post(path, entry, { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
    entry.change = reply.change;
    // By the time that the page says "all saved", it knows what the last entry did.
    if (unsent.get().length === 1) await refresh();
    forget(entry);
    if (reply.withheld) refused.set([...refused.get(), { entry, withheld: reply.withheld }]);
  } catch (error) {
    const mayPass = error.isUnreachable || error.status >= FIRST_SERVER_ERROR || error.status === NEEDS_TOKEN;
    if (mayPass) {
      trouble.set(error.status >= FIRST_SERVER_ERROR ? error.message : null);
      await refresh();
      return false;
    }
    // It stays in storage until the user has chosen.
    refused.set([...refused.get(), { entry, error, isConflict: error.status === CONFLICT && Boolean(error.details.found) }]);
    unsent.set(unsent.get().filter((each) => each !== entry));
    refresh();
  }
  trouble.set(null);
  return true;
}

function forget(entry) {
  storage.remove(storedName(entry));
  unsent.set(unsent.get().filter((each) => each !== entry));
}
