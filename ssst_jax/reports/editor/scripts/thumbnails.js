// Pictures to scrub by: a filmstrip along the timeline, and a preview under the mouse.

import {find, make} from "dom.js";
import {open, seeker} from "seeking.js";
import {describe} from "shown.js";
import {state, watch} from "state.js";
import {clock} from "text.js";
import {secondsAt, viewed} from "view.js";

const strip = make("video", {muted: true, playsInline: true, preload: "auto"});
let drawings = 0;

async function drawFilmstrip() {
  const canvas = find("#filmstrip"),
    drawing = ++drawings;
  const width = (canvas.width = canvas.clientWidth * devicePixelRatio);
  const height = (canvas.height = canvas.clientHeight * devicePixelRatio);
  if (!state.source) return;
  if (strip.src !== state.source || !strip.readyState) await open(strip, state.source);
  const count = Math.ceil(width / ((height * 16) / 9)),
    tile = width / count;
  for (let index = 0; index < count && drawing === drawings; index++) {
    strip.currentTime = state.view.start + (viewed() * (index + 0.5)) / count;
    await new Promise(resolve => (strip.onseeked = resolve));
    if (drawing !== drawings) return;
    // The middle of the frame fills its tile.
    const scale = Math.min(strip.videoWidth / tile, strip.videoHeight / height);
    const [across, down] = [tile * scale, height * scale];
    const crop = [(strip.videoWidth - across) / 2, (strip.videoHeight - down) / 2, across, down];
    canvas.getContext("2d").drawImage(strip, ...crop, index * tile, 0, tile - 1, height);
  }
}

function followMouse() {
  const timeline = find("#timeline"),
    preview = find("#preview"),
    video = find("#preview video");
  const seek = seeker(video);
  timeline.addEventListener("pointerleave", () => (preview.hidden = true));
  timeline.addEventListener("pointermove", event => {
    preview.hidden = event.buttons > 0; // The main picture follows a drag.
    if (preview.hidden) return;
    const seconds = secondsAt(event.clientX),
      {left, width} = find("#lanes").getBoundingClientRect();
    const centred = event.clientX - left - preview.offsetWidth / 2;
    preview.style.left = `${Math.max(0, Math.min(centred, width - preview.offsetWidth))}px`;
    find("#preview div").textContent = `${clock(seconds)}  ${describe(seconds)}`;
    video.hidden = !state.source;
    if (state.source && video.src !== state.source) video.src = state.source;
    seek(seconds);
  });
}

export function showThumbnails() {
  watch(["source", "view"], drawFilmstrip);
  followMouse();
}
