// When to stop: out-of-fold accuracy per phase, and how it has grown with the labels.

import {find, make} from "dom.js";
import {state, watch} from "state.js";
import {percent} from "text.js";

const NONE_YET = "Accuracy appears once two operations have labels. Points are never scored.";
const METHOD =
  "The share of each phase's time that a model gets right in videos that it has not " +
  "learned from. Accepted proposals flatter it, so go by the labels that you marked yourself.";
const MOST_STEPS = 10;

const shown = share => (share == null ? "–" : percent(share));
const bar = share => make("i", {style: {"--share": share ?? 0}});

/** Some of the history's [videos, accuracy], evenly spread, and ending with the last. */
function steps() {
  const all = Object.entries(state.history),
    stride = Math.ceil(all.length / MOST_STEPS);
  const spread = all.filter((_, index) => (all.length - 1 - index) % stride === 0);
  return spread.length > 1 ? spread : [];
}

/** `pick` takes the row's share from an accuracy. */
function row(heading, pick) {
  const {marked, accepted} = state.accuracy ?? {};
  const title = steps()
    .map(([videos, step]) => `${videos} videos: ${shown(pick(step))}`)
    .join(", ");
  return make(
    "tr",
    {},
    make("th", {scope: "row"}, heading),
    make("td", {title}, make("span.trend", {}, ...steps().map(([, step]) => bar(pick(step))))),
    make("td", {}, shown(marked && pick(marked))),
    make("td.soft", {}, shown(accepted && pick(accepted))),
  );
}

function phaseRow(name, phase) {
  const swatch = make("i.swatch", {style: {"--colour": state.colours[phase]}});
  const heading = make("span.row", {}, swatch, make("bdi.clipped", {title: name}, name));
  return row(heading, accuracy => accuracy.phases[name]);
}

function drawTable() {
  find("#accuracy tbody").replaceChildren(...state.phases.map(phaseRow));
  find("#accuracy tfoot").replaceChildren(row("All phases", accuracy => accuracy.overall));
  find("#method").textContent = state.accuracy ? METHOD : NONE_YET;
}

function drawHistory() {
  find("#history").hidden = !steps().length;
  find("#history div").replaceChildren(
    ...steps().map(([videos, {overall}]) =>
      make("span", {}, percent(overall), bar(overall), make("span.soft", {}, videos)),
    ),
  );
}

export function showAccuracy() {
  watch(["accuracy", "history", "phases"], drawTable);
  watch(["history"], drawHistory);
}
