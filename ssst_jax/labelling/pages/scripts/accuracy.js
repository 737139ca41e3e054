// When to stop: out-of-fold accuracy per phase, and how it has grown with the labels.

import {find, make} from "dom.js";
import {state, watch} from "state.js";
import {percent} from "text.js";

const NONE_YET = "Accuracy appears once two operations have labels. Points are never scored.";
const METHOD = "The share of each phase's time that a model gets right in videos that it has not learned from. "
  + "Accepted proposals flatter it, so go by the labels that you marked yourself.";
const MOST_BARS = 12;

const cell = (share, kind = "td") => make(kind, {}, share == null ? "–" : percent(share));

function drawTable() {
  const {marked, accepted} = state.accuracy ?? {};
  const name = (text, phase) => make("th", {scope: "row"}, make("span.row", {},
    make("i.swatch", {style: {"--colour": state.colours[phase]}}), make("bdi.clipped", {title: text}, text)));
  find("#accuracy").replaceChildren(
    make("thead", {}, make("tr", {}, ...["", "Marked by you", "Accepted"].map(text => make("th", {}, text)))),
    make("tbody", {}, ...state.phases.map((text, phase) => make("tr", {},
      name(text, phase), cell(marked?.phases[text]), cell(accepted?.phases[text], "td.soft")))),
    make("tfoot", {}, make("tr", {},
      make("th", {scope: "row"}, "All the time"), cell(marked?.overall), cell(accepted?.overall, "td.soft"))),
  );
  find("#method").textContent = state.accuracy ? METHOD : NONE_YET;
}

function drawHistory() {
  const steps = Object.entries(state.history), stride = Math.ceil(steps.length / MOST_BARS);
  const shown = steps.filter((_, index) => (steps.length - 1 - index) % stride === 0);
  find("#history").hidden = steps.length < 2;
  find("#history figcaption").textContent = "By the number of labelled videos. Stop when it no longer rises.";
  find("#history div").replaceChildren(...shown.map(([videos, share]) => make("span", {},
    percent(share), make("i", {style: {"--share": share}}), make("span.soft", {}, videos))));
}

export function showAccuracy() {
  watch(["accuracy", "phases"], drawTable);
  watch(["history"], drawHistory);
}
