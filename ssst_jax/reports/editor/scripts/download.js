// The labels as the table that `ssst train` reads, and that `ssst label` keeps.

import {make} from "dom.js";
import {byStart, uncovered} from "edits.js";
import {say} from "message.js";
import {set, state} from "state.js";

/** A spreadsheet must not take a name for a formula. */
const cell = name => `"${name.replace(/^[=+\-@]/, "'$&").replaceAll('"', '""')}"`;

/** Unlabelled time has rows too, which show that it is meant. */
function table({segments, points}) {
  const marks = [...points.map(({at, phase}) => ({start: at, end: at, phase})), ...segments].sort(
    byStart,
  );
  const gaps = uncovered([{start: 0, end: state.seconds}], marks);
  const rows = [...marks, ...gaps]
    .sort(byStart)
    .map(({start, end, phase, accepted}) =>
      phase === undefined
        ? [start, end, "", ""]
        : [start, end, cell(state.phases[phase]), accepted ? "accepted" : "marked"],
    );
  return ["start,end,phase,origin", ...rows, ""].join("\n");
}

export function download() {
  const {labels, name} = state;
  if (!labels.segments.length && !labels.points.length) {
    return say("There are no labels yet. Accept a proposal, or press a phase's key.");
  }
  // The mark at its start tells Excel that it is UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", table(labels)], {type: "text/csv"}));
  make("a", {href, download: `${name}.csv`}).click();
  set({downloaded: labels});
  say(`Downloaded ${name}.csv. To train on it, put it beside the video.`);
}
