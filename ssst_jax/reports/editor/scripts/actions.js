// The edits as a person makes them: at the playhead, and with a word on what happened.

import * as edits from "edits.js";
import {commit} from "history.js";
import {say} from "message.js";
import {pending} from "shown.js";
import {state} from "state.js";
import {clock, span} from "text.js";

/** Tables hold milliseconds. Rounding down keeps a sample on its own side of a boundary. */
export const rounded = seconds => Math.floor(1000 * seconds + 1e-4) / 1000;

const here = () => rounded(Math.min(state.now, state.seconds - 2 * edits.SHORTEST));
const named = ({phase}) => state.phases[phase];

export const segmentHere = () => edits.holding(state.labels.segments, here());
export const proposedHere = () => edits.holding(pending(), here());

/** The point beside the playhead, or else the segment under it. */
export function markHere() {
  return state.labels.points.find(({at}) => Math.abs(at - here()) < 1 / state.fps) ?? segmentHere();
}

export function mark(phase, asPoint) {
  const at = here(),
    name = state.phases[phase];
  if (!state.seconds) say("Wait for the video to open.");
  else if (!asPoint) {
    commit(edits.start(state.labels, at, phase, state.seconds), `${name} from ${clock(at)}`);
  } else if (segmentHere()) say(`${clock(at)} is labelled already, so it needs no point.`);
  else {
    const labels = edits.point(state.labels, at, phase, 1 / state.fps);
    commit(labels, `A point in ${name} at ${clock(at)}`);
  }
}

export function stop() {
  commit(edits.stop(state.labels, here()), `${named(segmentHere())} ends at ${clock(here())}`);
}

export function split() {
  commit(edits.split(state.labels, here()), `Split at ${clock(here())}`);
}

export function moveBoundary(from, to) {
  commit(edits.move(state.labels, from, to), `Boundary moved from ${clock(from)} to ${clock(to)}`);
}

/** Those between the video's own two ends. */
export function innerBoundaries() {
  return edits.boundaries(state.labels.segments).filter(time => 0 < time && time < state.seconds);
}

export function bringBoundary() {
  moveBoundary(edits.nearest(innerBoundaries(), here()), here());
}

export function relabel(segment, phase) {
  commit(edits.relabel(state.labels, segment, phase), `${span(segment)} is ${named({phase})}`);
}

export function remove(mark) {
  const where = "at" in mark ? `at ${clock(mark.at)}` : span(mark);
  commit(edits.remove(state.labels, mark), `Deleted ${named(mark)} ${where}`);
}

const accepting = segments => edits.accept(state.labels, segments, 1 / state.fps);

export function accept({start, end, phase}) {
  commit(accepting([{start, end, phase}]), `Accepted ${named({phase})} ${span({start, end})}`);
}

export function acceptAll() {
  commit(accepting(state.proposal.segments), "Accepted the whole proposal");
}
