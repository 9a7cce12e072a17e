// The pictures that the user gave, sent one at a time. They outlive a change of view.
import { store } from "../shared/ui.js";
import { ask, refresh } from "./server.js";

/**
 * In the order given. `stage` is "waiting"; "classified" or "unreadable", with the server's `card`; or "failed",
 * with an `error`. Those given together share a `group`.
 */
export const jobs = store([]);

export const inStage = (all, stage) => all.filter((job) => job.stage === stage);

const namesUsed = new Map();
let lastKey = 0;
let isWorking = false;

/** A browser does not say which folder a file came from, so a name that comes again is numbered. */
function distinct(name) {
  const uses = (namesUsed.get(name) ?? 0) + 1;
  namesUsed.set(name, uses);
  return uses > 1 ? name.replace(/(\.\w+)?$/, (suffix) => ` (${uses})${suffix}`) : name;
}

export function add(pictures) {
  const group = lastKey;
  const jobOf = (picture) => ({ ...picture, name: distinct(picture.name), key: ++lastKey, group, stage: "waiting" });
  jobs.set([...jobs.get(), ...pictures.map(jobOf)]);
  work();
}

/** `isWanted` is asked of each failure's error. */
export function retry(isWanted = () => true) {
  const again = (job) => job.stage === "failed" && isWanted(job.error);
  jobs.set(jobs.get().map((job) => (again(job) ? { ...job, stage: "waiting" } : job)));
  work();
}

export function forgetFailures() {
  jobs.set(jobs.get().filter((job) => job.stage !== "failed"));
}

async function work() {
  if (isWorking) return;
  isWorking = true;
  for (let next; (next = jobs.get().find((job) => job.stage === "waiting")); ) {
    const outcome = await classify(next).then(
      (card) => ({ stage: card.is_read ? "classified" : "unreadable", card }),
      (error) => ({ stage: "failed", error }),
    );
    if (outcome.error?.isUnreachable) refresh(); // It is tried again when the server is back.
    jobs.set(jobs.get().map((job) => (job.key === next.key ? { ...job, ...outcome } : job)));
  }
  isWorking = false;
}

async function classify({ name, open }) {
  const body = new FormData();
  try {
    const file = await open();
    // To `fetch`, a file that has gone looks the same as a server that has.
    await file.slice(0, 1).arrayBuffer();
    body.append("files", file, name);
  } catch {
    throw new Error("the file cannot be opened");
  }
  return ask("page/card", { method: "POST", body });
}
