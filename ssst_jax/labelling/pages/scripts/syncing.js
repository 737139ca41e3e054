// Keeps the editor and the server in step. One call runs at a time, so none overtakes another.

import {call, pause} from "api.js";
import {ask} from "dom.js";
import {dropDraft, keepDraft, restoreDraft} from "draft.js";
import {uncovered} from "edits.js";
import {forget} from "history.js";
import {say} from "message.js";
import {onChange, set, state} from "state.js";

const url = `videos/${state.index}`;
let wake = () => {};

const base = () => JSON.stringify([state.revision, state.phases]);
export const unsaved = () => state.labels !== state.savedLabels;

function fetchUpdate() {
  return call("GET", `${url}?proposal=${state.proposalNumber}&focused=${document.hasFocus()}`);
}

function adopt({labels, revision}) {
  forget();
  dropDraft();
  set({labels, savedLabels: labels, revision});
  say("These labels were changed elsewhere, and have been loaded.");
}

async function save() {
  const {labels, phases, seconds, revision} = state;
  const answer = await call("PUT", `${url}/labels`, {labels, phases, seconds, revision});
  set({savedLabels: labels, revision: answer.revision, savedTo: answer.path});
  if (unsaved()) keepDraft(base());
  else dropDraft();
  for (const copy of answer.copies) say(`Your own table is kept as ${copy}`);
}

async function settleConflict(message) {
  const theirs = await fetchUpdate();
  const answers = ["Load those labels", "Replace them with mine"];
  const answer = await ask("Your last edit is not saved", message, answers);
  if (answer === 0) adopt(theirs);
  else if (answer === 1) set({revision: theirs.revision});
}

/** Until it is decoded, the recording has the browser's length, which its sound may stretch. */
function settleLength(seconds) {
  const stretched = state.seconds > seconds + 1;
  set({seconds});
  if (!stretched) return;
  const segments = uncovered(state.labels.segments, [{start: seconds, end: Infinity}]);
  set({labels: {segments, points: state.labels.points.filter(({at}) => at < seconds)}});
}

async function refresh() {
  const {labels, revision, phases, colours, seconds, readable, ...news} = await fetchUpdate();
  if (unsaved()) return;
  if (`${phases}` !== `${state.phases}` || readable !== state.readable) return location.reload();
  if (revision !== state.revision) adopt({labels, revision});
  if (readable && seconds && seconds !== state.seconds) settleLength(seconds);
  set(news);
}

async function exchange() {
  try {
    await (unsaved() ? save() : refresh());
  } catch (error) {
    if (error.status !== 409) throw error;
    await settleConflict(error.message);
  }
}

export async function keepInStep() {
  set({savedLabels: state.labels});
  onChange(["labels"], () => unsaved() && (keepDraft(base()), wake()));
  restoreDraft(base());
  for (;;) {
    const trouble = state.seconds || !unsaved()
      ? await exchange().then(() => "", error => error.message) : "Waiting for the video.";
    set({trouble});
    if (trouble || !unsaved()) await Promise.race([pause(1), new Promise(done => wake = done)]);
  }
}
