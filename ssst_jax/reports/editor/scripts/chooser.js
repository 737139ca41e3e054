// Finds a review page's video, by its link or by asking, and checks that it is the right one.

import {find} from "dom.js";
import {video} from "player.js";
import {showTrouble, showVideo} from "screen.js";
import {open} from "seeking.js";
import {state} from "state.js";
import {clock} from "text.js";

const REMEDY =
  "Choose a copy of the recording, which stays on this computer. " +
  "`ssst predict --overlay` makes one that any browser plays. The timeline works without it.";
const LENGTH_TOLERANCE = 2; // Seconds. Sound may outlast the picture.

function refuse(cause, playable = false) {
  showTrouble(cause, playable ? "Its phases would be another operation's." : REMEDY);
  find("#anyway").hidden = !playable;
}

/** Shows the open video if its length is the recording's. A name that differs is asked about too. */
function check(name, familiar) {
  find("#change").title = `Playing ${name}`;
  if (Math.abs(video.duration - state.seconds) > Math.max(LENGTH_TOLERANCE, 1 / state.fps)) {
    refuse(
      `${name} lasts ${clock(video.duration)}, but ${state.name} lasts ${clock(state.seconds)}.`,
      true,
    );
  } else if (!familiar) {
    refuse(
      `${name} has the length of ${state.name}, but not its name. Is it the same recording?`,
      true,
    );
  } else showVideo();
}

async function openChosen(file) {
  const stem = name =>
    name
      .split("/")
      .at(-1)
      .replace(/(_pred)?\.\w+$/, "")
      .normalize();
  const familiar = [state.name, stem(state.file)].includes(stem(file.name));
  find("#change").hidden = false;
  if (await open(video, URL.createObjectURL(file))) check(file.name, familiar);
  else refuse(`This browser cannot play ${file.name}.`);
}

export async function findVideo() {
  const input = find("input[type=file]");
  input.onchange = () => input.files.length && openChosen(input.files[0]);
  find("#choose").hidden = false;
  find("#choose").onclick = find("#change").onclick = () => input.click();
  find("#anyway").onclick = showVideo;
  for (const url of state.videos) if (await open(video, url)) return check(state.file || url, true);
  refuse(
    state.videos.length
      ? `This browser cannot play ${state.file}, or the file has moved.`
      : "This recording is not one video file, so a browser cannot play it.",
  );
}
