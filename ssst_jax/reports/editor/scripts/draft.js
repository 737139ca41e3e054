// Labels that are in no file yet wait in the browser's storage, in case the tab is closed.

import {commit} from "history.js";
import {state} from "state.js";

const key = () => `ssst ${state.identity ?? location.pathname} ${state.name}`;

/** Storage may be full, or forbidden. The page still warns before it closes. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

/** `base` stands for whatever the labels were edited from. */
export function keepDraft(base) {
  withStorage(storage => storage.setItem(key(), JSON.stringify({base, labels: state.labels})));
}

export const dropDraft = () => withStorage(storage => storage.removeItem(key()));

export function restoreDraft(base) {
  const draft = withStorage(storage => JSON.parse(storage.getItem(key())));
  if (draft?.base === base) commit(draft.labels, "Your earlier edits are back");
}
