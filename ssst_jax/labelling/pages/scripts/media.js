// Plays the recording's own file if the browser can, and otherwise the server's copy of it.

import {rounded} from "actions.js";
import {call} from "api.js";
import {find} from "dom.js";
import {video} from "player.js";
import {showTrouble, showVideo} from "screen.js";
import {open} from "seeking.js";
import {onChange, set, state, watch} from "state.js";

const url = `videos/${state.index}`;

async function play(kind) {
  if (!(await open(video, `${url}/${kind}`))) return false;
  if (!state.seconds && isFinite(video.duration)) set({seconds: rounded(video.duration)});
  showVideo();
  return true;
}

function showWait() {
  if (state.source) return;
  if (state.fault) showTrouble("This recording cannot be labelled.", state.fault);
  else if (!state.readable)
    showTrouble("Its labels count frames, so it must be read first.", state.activity);
  else
    showTrouble(
      "Making a copy that this browser can play…",
      "This happens once for each such video.",
    );
  Object.assign(find("#trouble progress"), {
    hidden: state.fault || !state.readable,
    value: state.copying,
  });
}

async function playCopy() {
  set({source: null});
  await call("POST", `${url}/copy`);
  await new Promise(resolve => watch(["copied"], () => (state.copied ? resolve() : showWait())));
  if (!(await play("copy")))
    showTrouble("This browser cannot play H.264 video.", "Use another browser.");
}

export async function findVideo() {
  if (!state.readable) {
    set({seconds: 0}); // Nothing can be marked in no time.
    onChange(["fault"], showWait);
    showWait();
  } else if (state.hasOriginal && (await play("original"))) {
    // Some codecs fail only once they play.
    video.onerror = () => video.error.code !== MediaError.MEDIA_ERR_NETWORK && playCopy();
  } else await playCopy();
}
