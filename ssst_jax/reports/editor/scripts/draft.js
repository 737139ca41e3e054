// Labels that are in no file yet wait in the browser's storage, in case the tab is closed.

import {commit} from "history.js";
import {state} from "state.js";

const key = () => `ssst ${state.identity ?? `${location.pathname} ${state.seconds}`}`;

/** Storage may be full, or forbidden. The page still warns before it closes. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

export function keepDraft() {
  const {labels, phases, revision} = state;
  withStorage(storage => storage.setItem(key(), JSON.stringify({labels, phases, revision})));
}

export const dropDraft = () => withStorage(storage => storage.removeItem(key()));

/** Makes any draft the labels, as one edit, and gives it. */
export function restoreDraft() {
  const draft = withStorage(storage => JSON.parse(storage.getItem(key())));
  // Phases may have been added since.
  const fits = draft?.phases.every((name, index) => name === state.phases[index]);
  if (fits) commit(draft.labels, "Your earlier edits are back");
  return draft;
}
