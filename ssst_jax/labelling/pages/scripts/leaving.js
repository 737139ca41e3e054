// Leaving the editor: no edit is lost, and no phase runs on through video that nobody looked at.

import {rounded} from "actions.js";
import {pause} from "api.js";
import {ask} from "dom.js";
import {stop} from "edits.js";
import {commit} from "history.js";
import {onChange, state} from "state.js";
import {unsaved} from "syncing.js";
import {clock} from "text.js";

const UNSEEN_SHARE = 0.25;  // Of the recording.

const lastOnArrival = state.labels.segments.at(-1);
let furthest = 0;

/** Gives false if the person would rather stay. */
async function checkLastPhase() {
  const last = state.labels.segments.at(-1);
  const isNew = last && !last.accepted && last.end > (lastOnArrival?.end ?? 0);
  const seen = rounded(Math.max(furthest, last?.start + 1 / state.fps));
  if (!isNew || last.end - seen < UNSEEN_SHARE * state.seconds) return true;
  const name = state.phases[last.phase];
  const answer = await ask(
    `Does ${name} last until ${clock(last.end)}?`,
    `You have looked only as far as ${clock(seen)}. The model learns from all that is labelled.`,
    [`End it at ${clock(seen)}`, "Yes, it does"]);
  if (answer === 0) commit(stop(state.labels, seen), `${name} ends at ${clock(seen)}`);
  return answer >= 0;
}

export async function leaveFor(address) {
  if (!await checkLastPhase()) return;
  while (unsaved() && !state.trouble) await pause(0.05);
  location.assign(address);
}

export function watchLeaving() {
  onChange(["now"], () => furthest = Math.max(furthest, state.now));
  window.onbeforeunload = event => unsaved() ? event.preventDefault() : undefined;
}
