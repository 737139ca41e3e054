// The review page: the editor opened from disk, which saves by download.

import {findVideo} from "chooser.js";
import {find} from "dom.js";
import {keepDraft, restoreDraft} from "draft.js";
import {showEditor} from "editor.js";
import {onChange, sampleAt, state, watch} from "state.js";
import {clock} from "text.js";

state.downloaded = state.labels;
const unsaved = () => state.labels !== state.downloaded;

find("#facts").textContent =
  `${state.offline ? "Offline" : "Online"} predictions at ${+state.fps.toPrecision(4)} fps`;
find("#proposal-name").textContent = "Predicted";
find("#download").classList.add("primary");
showEditor();
findVideo();
if (state.remaining) watch(["now"], showRemaining);

onChange(["labels", "downloaded"], () => {
  find("#saved").textContent = unsaved() ? "Not downloaded yet" : "";
});
restoreDraft();
onChange(["labels"], keepDraft);
window.onbeforeunload = event => (unsaved() ? event.preventDefault() : undefined);

/** `state.remaining` holds each sample's estimate and its interval's ends, in seconds. */
function showRemaining() {
  const first = Math.min(3 * sampleAt(state.now), state.remaining.length - 3);
  const [left, low, high] = state.remaining.slice(first, first + 3).map(clock);
  find("#remaining").textContent = `Estimate: ${left} left (80%: ${low} to ${high})`;
  find("#remaining").hidden = false;
}
