// Draws the timeline: labels, proposal, probabilities, axis and playhead.

import {find, make, painted, setStyle} from "dom.js";
import {boundaries} from "edits.js";
import {describe} from "shown.js";
import {sampleAt, state, watch} from "state.js";
import {clock} from "text.js";
import {inView, placed, viewed} from "view.js";

const TICK_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];
const TICK_PIXELS = 80;

function bar({start, end}, name, style = {}) {
  return make("div.bar", {style: {...placed(start, end), ...style}}, make("bdi.clipped", {}, name));
}

function bars(segments) {
  return segments
    .filter(inView)
    .map(segment =>
      bar(segment, state.phases[segment.phase], painted(state.colours[segment.phase])),
    );
}

function drawLabels() {
  const {segments, points} = state.dragged ?? state.labels;
  find("#labels").replaceChildren(
    ...bars(segments),
    ...boundaries(segments).map(time => make("i.grip", {style: placed(time)})),
    ...points.map(({at, phase}) =>
      make("i.dot", {style: {...placed(at), ...painted(state.colours[phase])}}),
    ),
  );
}

function drawProposal() {
  const {segments = [], unfamiliar = []} = state.proposal ?? {};
  find("#proposal").replaceChildren(...bars(segments));
  find("#certainty").replaceChildren(
    find("#chart"),
    ...unfamiliar.filter(inView).map(stretch => bar(stretch, "Unfamiliar")),
  );
}

/** Each phase's probability, stacked, in a column per pixel. */
function drawChart() {
  const canvas = find("#chart"),
    context = canvas.getContext("2d"),
    count = state.phases.length;
  const [width, height] = ([canvas.width, canvas.height] = [canvas.clientWidth, 100]);
  const percents = state.proposal?.percents ?? [];
  for (let x = 0; x < width; x++) {
    const first = count * sampleAt(state.view.start + (viewed() * x) / width);
    let top = height;
    percents.slice(first, first + count).forEach((percent, phase) => {
      context.fillStyle = state.colours[phase];
      context.fillRect(x, (top -= percent), 1, percent);
    });
  }
}

function drawAxis() {
  const axis = find("#axis"),
    ticks = [];
  const step = TICK_SECONDS.find(step => (step / viewed()) * axis.clientWidth >= TICK_PIXELS);
  const last = state.view.end - (viewed() * TICK_PIXELS) / 2 / axis.clientWidth;
  for (let time = Math.ceil(state.view.start / step) * step; time < last; time += step) {
    ticks.push(make("span", {style: placed(time)}, clock(time)));
  }
  axis.replaceChildren(...ticks);
}

function drawPlayhead() {
  setStyle(find("#playhead"), placed(state.now));
  Object.assign(find("#timeline"), {
    ariaValueMax: state.seconds,
    ariaValueNow: state.now,
    ariaValueText: `${clock(state.now)}, ${describe(state.now)}`,
  });
}

export function showLanes() {
  watch(["view", "labels", "dragged"], drawLabels);
  watch(["view", "proposal"], drawProposal);
  watch(["view", "proposal"], drawChart);
  watch(["view"], drawAxis);
  watch(["view", "now"], drawPlayhead);
}
