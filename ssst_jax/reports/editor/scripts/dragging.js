// A mouse or finger on the timeline: it scrubs, or in the labels' lane takes hold of a boundary.

import {moveBoundary, rounded} from "actions.js";
import {find} from "dom.js";
import {boundaries, move, nearest} from "edits.js";
import {seek, video} from "player.js";
import {set, state} from "state.js";
import {secondsAt, viewed} from "view.js";

const REACH = {mouse: 8, pen: 12, touch: 22}; // Pixels, to either side.
const SLIP = 4; // A press that moves by fewer pixels edits nothing.

const timeline = find("#timeline");

/** The one of `times` that the pointer is on, if any. */
function under(event, times) {
  const {top, bottom, width} = find("#labels").getBoundingClientRect();
  const at = secondsAt(event.clientX),
    time = nearest(times, at);
  const near =
    (Math.abs(time - at) / viewed()) * width <= (REACH[event.pointerType] ?? REACH.mouse);
  return near && top <= event.clientY && event.clientY <= bottom ? time : undefined;
}

const boundaryUnder = event => under(event, boundaries(state.labels.segments));

export function listenToPointer() {
  let press = null;
  // Or Chromium takes a quick swipe for a fling, and the next tap only stops that.
  timeline.addEventListener("touchmove", event => event.preventDefault(), {passive: false});
  timeline.onpointerdown = event => {
    if (event.button || !event.isPrimary) return;
    timeline.setPointerCapture(event.pointerId);
    press = {x: event.clientX, boundary: boundaryUnder(event)};
    const point = under(
      event,
      state.labels.points.map(({at}) => at),
    );
    if (press.boundary !== undefined) video.pause();
    seek(press.boundary ?? point ?? secondsAt(event.clientX));
  };
  timeline.onpointermove = event => {
    const boundary = press ? press.boundary : boundaryUnder(event);
    timeline.classList.toggle("resizing", boundary !== undefined);
    if (!press || !event.isPrimary || Math.abs(event.clientX - press.x) < SLIP) return;
    press.x = Infinity; // From now on, every move counts.
    seek(secondsAt(event.clientX));
    if (boundary !== undefined) set({dragged: move(state.labels, boundary, rounded(state.now))});
  };
  timeline.onpointerup = timeline.onpointercancel = event => {
    if (!event.isPrimary) return;
    if (state.dragged && event.type === "pointerup")
      moveBoundary(press.boundary, rounded(state.now));
    press = null;
    set({dragged: null});
  };
}
