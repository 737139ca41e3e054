// All that the editor shows. Each part of the page watches the fields that it draws.

import {find} from "dom.js";

export const state = {
  // The page's data gives name, seconds, fps, phases and colours, and may give these two.
  labels: {segments: [], points: []}, // See edits.js.
  proposal: null, // {segments, percents, moments, unfamiliar}
  dragged: null, // The labels as they would be, were the pointer let go.
  source: null, // The URL of a video that plays.
  now: 0,
  playing: false,
  speed: 1,
  pointing: false, // Whether a phase's key drops a point.
  view: {start: 0, end: 1}, // The seconds that the timeline spans.
  ...JSON.parse(find("#data").textContent),
};

const watchers = [];

export function set(changes) {
  Object.assign(state, changes);
  for (const {fields, run} of watchers) if (fields.some(field => field in changes)) run();
}

/** Runs after each change to one of the fields. */
export function onChange(fields, run) {
  watchers.push({fields, run});
}

/** The same, and at once. */
export function watch(fields, run) {
  onChange(fields, run);
  run();
}

export const sampleAt = seconds => Math.floor(seconds * state.fps + 1e-4);
