// What the page knows of the server, kept fresh by asking every so often. The token is kept only in memory.
import { NEEDS_TOKEN, promptly, Refusal, request } from "../shared/api.js";
import { store } from "../shared/ui.js";

const BUSY = 503;
const ATTEMPTS = 5;
const WAIT_MILLISECONDS = 1000;
const LOOK_MILLISECONDS = 2000;
const PRINTABLE_ASCII = /^[ -~]+$/;

/** The answer of page/state, or null before the first. `version` changes with the classifier. */
export const served = store(null);
/** "open", "lost", or "locked" (it needs the token). */
export const link = store("open");
/** The last one that the server accepted. */
export const token = store(null);

let timer;
let latest = 0;

/** Gives the JSON of the answer, and waits a while for a server that is busy. */
export async function ask(path, options = {}, bearer = token.get()) {
  const headers = bearer ? { Authorization: `Bearer ${bearer}` } : {};
  for (let attempt = 1; ; attempt++) {
    try {
      const response = await request(path, { ...options, headers });
      return await response.json().catch(() => Promise.reject(new Error("the server's answer was cut short")));
    } catch (error) {
      if (error.status !== BUSY || attempt === ATTEMPTS) throw error;
      await new Promise((resolve) => setTimeout(resolve, WAIT_MILLISECONDS * attempt));
    }
  }
}

export async function refresh() {
  const turn = ++latest;
  clearTimeout(timer);
  try {
    const state = await ask("page/state", promptly());
    if (turn !== latest) return;
    if (state.version !== served.get()?.version) served.set(state);
    link.set("open");
  } catch (error) {
    if (turn !== latest) return;
    link.set(error.status === NEEDS_TOKEN ? "locked" : "lost");
  }
  if (link.get() !== "locked") timer = setTimeout(refresh, LOOK_MILLISECONDS);
}

export async function signIn(given) {
  const wrong = new Refusal("that is not this server's token", NEEDS_TOKEN);
  // No token holds other characters, and a header could not carry them.
  if (!PRINTABLE_ASCII.test(given)) throw wrong;
  await ask("page/state", {}, given).catch((error) => Promise.reject(error.status === NEEDS_TOKEN ? wrong : error));
  token.set(given);
  await refresh();
}
