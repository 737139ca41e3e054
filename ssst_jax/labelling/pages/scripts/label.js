// The editor as `ssst label` serves it, which saves each edit at once.

import {find, make} from "dom.js";
import {showEditor} from "editor.js";
import {leaveFor, watchLeaving} from "leaving.js";
import {findVideo} from "media.js";
import {state, watch} from "state.js";
import {keepInStep, unsaved} from "syncing.js";

function showSaving() {
  const saved = find("#saved"),
    failing = unsaved() && state.trouble;
  const text = failing ? "Not saved" : unsaved() ? "Saving…" : state.savedTo ? "Saved" : "";
  if (saved.textContent !== text) saved.textContent = text;
  saved.title = state.savedTo ?? "";
  saved.className = failing ? "warning" : "soft";
  find("#download").hidden = !failing;
}

function showActivity() {
  const facts = find("#facts"),
    fault = state.trouble || state.fault || state.faults[0];
  facts.textContent = facts.title = fault || state.activity;
  facts.classList.toggle("warning", Boolean(fault));
}

function showNext() {
  const next = find("#next");
  next.hidden = !state.next;
  if (next.hidden) return;
  next.title = state.next.reason;
  next.firstChild.textContent = `Next: ${state.next.name} ›`;
}

find("#home").hidden = false;
find("#home").onclick = event => (event.preventDefault(), leaveFor("."));
find("#next").append(make("bdi.clipped"));
find("#next").onclick = () => leaveFor(`video${state.next.index}`);
showEditor();
findVideo();
keepInStep();
watchLeaving();
watch(["labels", "savedLabels", "trouble"], showSaving);
watch(["activity", "trouble"], showActivity);
watch(["next"], showNext);
