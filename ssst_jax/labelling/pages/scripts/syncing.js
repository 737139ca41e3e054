// Keeps the editor and the server in step. One call runs at a time, so none overtakes another.

import {call, pause} from "api.js";
import {ask} from "dom.js";
import {dropDraft, keepDraft, restoreDraft} from "draft.js";
import {forget} from "history.js";
import {say} from "message.js";
import {onChange, set, state} from "state.js";

const url = `videos/${state.index}`;
let wake = () => {};

export const unsaved = () => state.labels !== state.savedLabels;

const samePhases = phases => `${phases}` === `${state.phases}`;
const updateDraft = () => (unsaved() ? keepDraft() : dropDraft());

function fetchUpdate() {
  return call("GET", `${url}?proposal=${state.proposalNumber}&focused=${document.hasFocus()}`);
}

function adopt({labels, revision}) {
  forget();
  dropDraft();
  set({labels, savedLabels: labels, revision, loaded: labels});
  say("These labels were changed elsewhere, and have been loaded.");
}

async function save() {
  const {labels, phases, seconds, revision} = state;
  const answer = await call("PUT", `${url}/labels`, {labels, phases, seconds, revision});
  set({savedLabels: labels, revision: answer.revision, savedTo: answer.path});
  updateDraft();
  for (const copy of answer.copies) say(`Your own table is kept as ${copy}`);
}

async function settleConflict(message) {
  const theirs = await fetchUpdate();
  const answers = ["Load those labels", "Replace them with mine"];
  const answer = await ask("Your last edit is not saved", message, answers);
  if (answer === 1) set({revision: theirs.revision});
  // With other phases, the next refresh loads the page afresh.
  else if (answer === 0) adopt(samePhases(theirs.phases) ? theirs : state);
}

async function refresh() {
  const {labels, revision, phases, colours, seconds, readable, ...news} = await fetchUpdate();
  if (unsaved()) return;
  if (!samePhases(phases) || readable !== state.readable) return location.reload();
  if (revision !== state.revision) adopt({labels, revision});
  if (readable && seconds && seconds !== state.seconds) set({seconds});
  set(news);
}

/** Gives what went wrong, if anything did. */
async function exchange() {
  if (unsaved() && !state.seconds) return "Waiting for the video.";
  try {
    await (unsaved() ? save() : refresh());
  } catch (error) {
    if (error.status !== 409) return error.message;
    return settleConflict(error.message).catch(error => error.message);
  }
}

export async function keepInStep() {
  set({savedLabels: state.labels});
  const draft = restoreDraft();
  if (unsaved()) set({revision: draft.revision}); // If the table has changed since, saving will ask.
  onChange(["labels"], updateDraft);
  onChange(["labels"], () => wake());
  for (;;) {
    set({trouble: await exchange()});
    if (unsaved() && !state.trouble) continue;
    await Promise.race([pause(1), new Promise(resolve => (wake = resolve))]);
  }
}
