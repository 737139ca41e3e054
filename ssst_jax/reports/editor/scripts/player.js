// The video, and the clock that follows it.

import {find, make, painted, setStyle} from "dom.js";
import {seeker} from "seeking.js";
import {phaseAt} from "shown.js";
import {set, state, watch} from "state.js";
import {clock} from "text.js";

const SPEEDS = [0.5, 1, 2, 4, 8, 16];

export const video = find("#video");
const seekVideo = seeker(video);

export function seek(seconds) {
  set({now: Math.max(0, Math.min(seconds, state.seconds))});
  if (state.source) seekVideo(state.now);
}

export function togglePlay() {
  if (!video.paused) video.pause();
  else video.play().catch(() => {}); // It rejects if a pause comes first.
}

/** To the next sample, or with -1 the one before. */
export function step(direction) {
  video.pause();
  const place = state.now * state.fps;
  seek((direction > 0 ? Math.floor(place + 0.01) + 1 : Math.ceil(place - 0.01) - 1) / state.fps);
}

export function changeSpeed(steps) {
  set({speed: SPEEDS[SPEEDS.indexOf(state.speed) + steps] ?? state.speed});
}

/** While the video plays, it sets the time. Otherwise the editor does, to the millisecond. */
function follow() {
  if (video.paused) return;
  if (!video.seeking) set({now: Math.min(video.currentTime, state.seconds)});
  requestAnimationFrame(follow);
}

function showClock() {
  const {phase, standing} = phaseAt(state.now),
    swatch = find("#caption .swatch");
  find("#time").textContent = `${clock(state.now)} / ${clock(state.seconds)}`;
  find("#phase").textContent = state.phases[phase] ?? "";
  find("#standing").textContent = standing;
  swatch.hidden = phase === undefined;
  if (!swatch.hidden) setStyle(swatch, painted(state.colours[phase]));
}

export function showPlayer() {
  const speed = find("#speed");
  speed.append(...SPEEDS.map(value => make("option", {value}, `${value}×`)));
  speed.onchange = () => set({speed: Number(speed.value)});
  video.onclick = togglePlay;
  video.onplay = video.onpause = video.onemptied = () => set({playing: !video.paused});
  video.onended = () => set({now: state.seconds});
  watch(
    ["speed"],
    () => (video.defaultPlaybackRate = video.playbackRate = speed.value = state.speed),
  );
  watch(["source"], () => seek(state.now));
  watch(["now", "seconds", "labels", "dragged", "proposal"], showClock);
  watch(["playing"], () => {
    find("[data-command=play] use").setAttribute("href", state.playing ? "#pause" : "#play");
    follow();
  });
}
