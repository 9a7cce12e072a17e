// A form in a dialog that sends one change.
import { CONFLICT } from "../shared/api.js";
import { Banner, counted, Dialog, html, useState } from "../shared/ui.js";
import { unsent } from "./outbox.js";
import { refresh } from "./project.js";

/**
 * `save` sends the change. If it fails, the dialog stays as it was filled in. After a conflict, `onConflict`
 * may show what the other person did, and sending again then replaces it knowingly.
 */
export function ChangeDialog({ title, action, save, onClose, onConflict, isReady = true, wide, children }) {
  const [{ isSending, error }, setOutcome] = useState({});
  const waiting = unsent.use().length;
  const submit = async (event) => {
    event.preventDefault();
    if (isSending || waiting || !isReady) return;
    setOutcome({ isSending: true });
    try {
      await save();
      onClose();
    } catch (refusal) {
      if (refusal.status === CONFLICT) await onConflict?.().catch(() => {});
      setOutcome({ error: refusal });
    }
    refresh();
  };
  const result = error?.isUnreachable ? "It may not be saved" : "Nothing was changed";
  return html`<${Dialog} title=${title} onClose=${onClose} wide=${wide}>
    <form class="change-form" onSubmit=${submit}>
      ${children}
      ${error && html`<${Banner}>${result}: ${error.message}.<//>`}
      <div class="row">
        <button class="primary" disabled=${waiting > 0 || !isReady} aria-busy=${isSending}>${action}</button>
        <button type="button" onClick=${onClose}>Cancel</button>
        ${waiting > 0 && html`<span class="faint">Waiting for ${counted(waiting, "answer")} to be saved.</span>`}
      </div>
    </form>
  <//>`;
}
