// A row per segment and point, labelled or proposed.

import {accept, relabel, remove} from "actions.js";
import {find, make, painted, refill, signButton} from "dom.js";
import {seek} from "player.js";
import {shownSegments} from "shown.js";
import {state, watch} from "state.js";
import {clock, duration, span} from "text.js";

const EMPTY = "Nothing is labelled yet. Play the video, and press each phase's key as it starts.";

const list = find("#segments");
let marks = [];
let current; // The row under the playhead.

const timeOf = mark => mark.start ?? mark.at;
const listed = () =>
  [...shownSegments(), ...state.labels.points].sort((a, b) => timeOf(a) - timeOf(b));

function phaseMenu(segment) {
  const options = state.phases.map((name, id) =>
    make("option", {selected: id === segment.phase}, name),
  );
  const onchange = event => relabel(segment, event.target.selectedIndex);
  return make("select.plain.name", {ariaLabel: `Phase of ${span(segment)}`, onchange}, ...options);
}

function row(mark) {
  const kind = mark.proposed ? "proposed" : "at" in mark ? "point" : "segment";
  const name = state.phases[mark.phase];
  const [times, length] =
    kind === "point" ? [clock(mark.at), "point"] : [span(mark), duration(mark.end - mark.start)];
  return make(
    `li.row.${kind}`,
    {style: painted(state.colours[mark.phase])},
    make("i.swatch"),
    kind === "segment" ? phaseMenu(mark) : make("bdi.name.clipped", {title: name}, name),
    make(
      "button.plain.times",
      {title: "Go to its start", onclick: () => seek(timeOf(mark))},
      make("span", {}, times),
      make("span.length", {}, length),
    ),
    mark.proposed
      ? signButton("✓", "Accept", () => accept(mark), "accept")
      : signButton("×", "Delete", () => remove(mark)),
  );
}

function drawRows() {
  marks = listed();
  refill(list, marks.length ? marks.map(row) : [make("li.note", {}, EMPTY)]);
  current = undefined;
}

/** Scrolls the list alone, and only when the playhead enters another segment. */
function followPlayhead() {
  const index = marks.findIndex(({start, end}) => start <= state.now && state.now < end);
  const item = list.children[index];
  if (item === current) return;
  current?.classList.remove("current");
  current = item;
  if (!item) return;
  item.classList.add("current");
  const lowest = item.offsetTop + item.offsetHeight - list.clientHeight;
  list.scrollTop = Math.max(lowest, Math.min(list.scrollTop, item.offsetTop));
}

export function showSegments() {
  watch(["labels"], drawRows);
  // A new proposal that changes no row must not close an open menu.
  watch(["proposal"], () => JSON.stringify(listed()) === JSON.stringify(marks) || drawRows());
  watch(["labels", "proposal", "now"], followPlayhead);
}
