// The part of the recording that the timeline spans, and where a time falls in it.

import {find} from "dom.js";
import {set, state, watch} from "state.js";

const FEWEST_SAMPLES = 20;

export const viewed = () => state.view.end - state.view.start;
export const shareOf = seconds => (seconds - state.view.start) / viewed();
export const inView = ({start, end}) => end > state.view.start && start < state.view.end;
export const canZoomIn = () => viewed() * state.fps > 2 * FEWEST_SAMPLES;
export const canZoomOut = () => viewed() < state.seconds - 1e-6;

export function secondsAt(clientX) {
  const {left, width} = find("#timeline").getBoundingClientRect();
  return state.view.start + viewed() * Math.max(0, Math.min((clientX - left) / width, 1));
}

/** The style that puts an element at a time, or over the visible part of a span. */
export function placed(start, end) {
  if (end === undefined) return {left: `${100 * shareOf(start)}%`};
  const [left, right] = [Math.max(0, shareOf(start)), Math.min(1, shareOf(end))];
  return {left: `${100 * left}%`, width: `${100 * (right - left)}%`};
}

/** Spans that many seconds, around the playhead. */
export function zoomTo(seconds) {
  const length = Math.min(seconds, state.seconds);
  const start = Math.max(0, Math.min(state.now - length / 2, state.seconds - length));
  set({view: {start, end: start + (length || 1)}});
}

export function followPlayhead() {
  watch(["seconds"], () => zoomTo(Infinity));
  watch(["now"], () => Math.abs(shareOf(state.now) - 0.5) > 0.5001 && zoomTo(viewed()));
  new ResizeObserver(() => set({view: state.view})).observe(find("#timeline"));
}
