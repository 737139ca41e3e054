// Leaving the editor: no edit is lost, and no label runs on through video that nobody has seen.

import {rounded} from "actions.js";
import {pause} from "api.js";
import {ask} from "dom.js";
import {cut} from "edits.js";
import {commit} from "history.js";
import {onChange, state} from "state.js";
import {unsaved} from "syncing.js";
import {clock} from "text.js";

const UNSEEN_SHARE = 0.25; // Of the recording.

const labelledUntil = () => state.labels.segments.at(-1)?.end ?? 0;
let furthest = labelledUntil();

/** Gives false if the person would rather stay. */
async function checkUnseen() {
  const seen = rounded(furthest + 1 / state.fps);
  if (labelledUntil() - seen <= UNSEEN_SHARE * state.seconds) return true;
  const answer = await ask(
    `Are the labels after ${clock(seen)} right?`,
    `They reach ${clock(labelledUntil())}, but you have not looked so far. The model learns from them all.`,
    [`Keep only those before ${clock(seen)}`, "Yes, keep them all"],
  );
  if (answer === 0) commit(cut(state.labels, seen), `The labels end at ${clock(seen)}`);
  return answer >= 0;
}

export async function leaveFor(address) {
  if (!(await checkUnseen())) return;
  while (unsaved() && !state.trouble) await pause(0.05);
  location.assign(address);
}

export function watchLeaving() {
  onChange(["now"], () => (furthest = Math.max(furthest, state.now)));
  onChange(["loaded"], () => (furthest = Math.max(furthest, labelledUntil())));
  window.onbeforeunload = event => (unsaved() ? event.preventDefault() : undefined);
}
