// What stands in the picture's place: the video, or the reason that there is none.

import {find} from "dom.js";
import {video} from "player.js";
import {set} from "state.js";

/** Shows the video that has just been opened. */
export function showVideo() {
  find("#trouble").hidden = true;
  set({source: video.src});
}

export function showTrouble(cause, remedy = "") {
  video.pause();
  find("#trouble").hidden = false;
  find("#cause").textContent = cause;
  find("#remedy").textContent = remedy;
  set({source: null});
}
