// The review page: the editor opened from disk, which saves by download.

import {findVideo} from "chooser.js";
import {find} from "dom.js";
import {keepDraft, restoreDraft} from "draft.js";
import {showEditor} from "editor.js";
import {onChange, state} from "state.js";

state.downloaded = state.labels;
const unsaved = () => state.labels !== state.downloaded;

find("#facts").textContent =
  `${state.offline ? "Offline" : "Online"} predictions at ${+state.fps.toPrecision(4)} fps`;
find("#proposal-name").textContent = "Predicted";
find("#download").classList.add("primary");
showEditor();
findVideo();

onChange(["labels", "downloaded"], () => {
  find("#saved").textContent = unsaved() ? "Not downloaded yet" : "";
});
restoreDraft();
onChange(["labels"], keepDraft);
window.onbeforeunload = event => (unsaved() ? event.preventDefault() : undefined);
