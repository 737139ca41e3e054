// The stretches that are most worth a look: a list that says why, and marks over the timeline.

import {find, make, refill} from "dom.js";
import {seek} from "player.js";
import {moments} from "shown.js";
import {state, watch} from "state.js";
import {span} from "text.js";
import {inView, placed, shareOf} from "view.js";

function row(stretch, sign, reason) {
  return make(
    "li",
    {},
    make(
      "button.plain",
      {onclick: () => seek(stretch.at ?? stretch.start)},
      make("span.number", {}, sign),
      make("span", {}, make("div", {}, span(stretch)), make("div.soft", {}, reason)),
    ),
  );
}

function drawList() {
  const rows = [
    ...moments().map((moment, index) => row(moment, index + 1, moment.why)),
    ...(state.proposal?.unfamiliar ?? []).map(stretch =>
      row(stretch, "?", "The picture is unlike any that the model has learned from."),
    ),
  ];
  const none = state.proposal ? "No moment stands out." : "There is no proposal yet.";
  refill(find("#moments"), rows.length ? rows : [make("li.note", {}, none)]);
  find("#moments-tab").textContent = rows.length ? `To check (${rows.length})` : "To check";
}

/** Left edges as near to those wanted as fit in `room`, with none overlapping. */
function spread(wanted, size, room) {
  const lefts = [];
  for (const left of wanted) lefts.push(Math.max(left, (lefts.at(-1) ?? -size) + size));
  return lefts.map((left, index) => Math.min(left, room - size * (lefts.length - index)));
}

function drawMarks() {
  const marks = find("#marks"),
    size = find("#labels").clientHeight,
    room = marks.clientWidth;
  const shown = moments()
    .map((moment, index) => ({...moment, number: index + 1}))
    .filter(inView);
  const lefts = spread(
    shown.map(({start, end}) => room * shareOf((start + end) / 2) - size / 2),
    size,
    room,
  );
  refill(
    marks,
    shown.flatMap((moment, index) => [
      make(
        "button.plain",
        {
          title: `${span(moment)}. ${moment.why}`,
          style: {left: `${lefts[index]}px`},
          onclick: () => seek(moment.at),
        },
        make("span.number", {}, moment.number),
      ),
      make("i", {style: placed(moment.start, moment.end)}),
    ]),
  );
}

export function showMoments() {
  watch(["labels", "proposal"], drawList);
  watch(["labels", "proposal", "view"], drawMarks);
}
