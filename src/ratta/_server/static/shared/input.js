// Keys and clicks. An input that was meant for one screen must not act on the next.
import { useLayoutEffect, useRef } from "../vendor/hooks.js";

const DOUBLE_TAP_MILLISECONDS = 450;
const DOUBLE_TAP_PIXELS = 30;
const COMPOSING = 229;
const FIELDS = "textarea, select, input:not([type=checkbox], [type=radio], [type=file])";

/** Safari ends a composition before the Enter that confirms it, and tells so only by the key's code. */
export const isComposing = (event) => event.isComposing || event.keyCode === COMPOSING;

/** The names that a key may have: what it types, and then its place, for a layout that types something else there. */
function namesOf({ key, code, shiftKey }) {
  if (key.length > 1) return [key];
  const isLatin = /[ -~]/.test(key);
  const letter = !isLatin && code.match(/^Key(.)$/)?.[1].toLowerCase();
  const digit = !shiftKey && code.match(/^Digit(.)$/)?.[1];
  return [key.toLowerCase(), letter, digit, code === "Slash" && "/"].filter(Boolean);
}

export const isShortcut = (event, letter) => (event.ctrlKey || event.metaKey) && namesOf(event).includes(letter);

/** `actions` are by key, with letters in lower case. They rest while the user types, and under a dialog unless `inDialog`. */
export function useKeys(actions, { inDialog = false } = {}) {
  const latest = useRef();
  latest.current = actions;
  useLayoutEffect(() => {
    const press = (event) => {
      const isCovered = !inDialog && document.querySelector("dialog[open]");
      const pressesControl = event.key === "Enter" && event.target.closest?.("a, summary, button:not([aria-pressed])");
      if (!event.key || event.defaultPrevented || event.target.closest?.(FIELDS) || isCovered || pressesControl) return;
      const isPlain = !(event.ctrlKey || event.metaKey || event.altKey);
      const names = isPlain ? namesOf(event) : isShortcut(event, "z") && !event.shiftKey ? ["u"] : [];
      const action = names.map((name) => latest.current[name]).find(Boolean);
      if (!action) return;
      event.preventDefault();
      // A key that is held down must not label a run of images that nobody has seen.
      if (!event.repeat || event.key.startsWith("Arrow")) action(event);
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, []);
}

let lastTap = null;
let isTouching = false; // Safari calls every click a mouse's, and tells a finger only as it comes down.

function isSecondOfTwo(click) {
  if (!click.detail) return false; // It came from the keyboard.
  if (click.pointerType === "mouse" && !isTouching) return click.detail === 2;
  const isSoon = lastTap && click.timeStamp - lastTap.timeStamp < DOUBLE_TAP_MILLISECONDS;
  if (isSoon && Math.hypot(click.x - lastTap.x, click.y - lastTap.y) < DOUBLE_TAP_PIXELS) return true;
  lastTap = click;
  return false;
}

function guardClick(click) {
  const control = click.target.closest?.("a, button");
  if (isSecondOfTwo(click) && control && !control.matches("[data-repeats]")) {
    click.preventDefault();
    click.stopPropagation();
  }
  // Space and Enter would press it again, for whatever is on the screen by then.
  if (click.detail && control?.closest("[data-answers]")) control.blur();
}

function guardKey(event) {
  if (event.key === "Enter" && event.repeat && !event.target.matches?.("textarea")) event.preventDefault();
  // The letter keys work again once the field is left. A dialog has its own use for Escape.
  if (event.key === "Escape" && !isComposing(event) && event.target.matches?.(FIELDS) && !event.target.closest("dialog")) {
    event.preventDefault();
    event.target.blur();
  }
}

addEventListener("pointerdown", (event) => (isTouching = event.pointerType !== "mouse"), { capture: true });
addEventListener("click", guardClick, { capture: true });
addEventListener("keydown", guardKey);
