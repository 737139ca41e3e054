// A row per phase: its key, its probability now, and its total, which leads to its start.

import {mark} from "actions.js";
import {find, make, painted, refill} from "dom.js";
import {PHASE_KEYS} from "commands.js";
import {seek} from "player.js";
import {phaseAt, shownSegments} from "shown.js";
import {sampleAt, state, watch} from "state.js";
import {duration} from "text.js";

const list = find("#phase-list");

function row(name, phase, segments) {
  const total = segments.reduce((sum, {start, end}) => sum + end - start, 0);
  const visit = () => seek((segments.find(({start}) => start > state.now) ?? segments[0]).start);
  const title = `Total of ${name}. Go to its start`;
  return make(
    "li.row",
    {style: painted(state.colours[phase])},
    make(
      "button.plain.name",
      {title: name, onclick: e => mark(phase, state.pointing || e.shiftKey)},
      make("kbd", {}, PHASE_KEYS[phase] ?? ""),
      make("bdi.clipped", {}, name),
      make("span.percent"),
    ),
    make(
      "button.plain.total",
      {title, onclick: visit, disabled: !total},
      total ? duration(total) : "–",
    ),
  );
}

function drawRows() {
  const segments = shownSegments();
  refill(
    list,
    state.phases.map((name, phase) =>
      row(
        name,
        phase,
        segments.filter(segment => segment.phase === phase),
      ),
    ),
  );
}

function drawProbabilities() {
  const percents = state.proposal?.percents ?? [],
    count = state.phases.length;
  const first = Math.min(count * sampleAt(state.now), percents.length - count);
  const current = phaseAt(state.now).phase;
  [...list.children].forEach((item, phase) => {
    const percent = percents[first + phase];
    item.classList.toggle("current", phase === current);
    item.style.setProperty("--share", (percent ?? 0) / 100);
    item.querySelector(".percent").textContent = percent ? `${percent}%` : "";
  });
}

export function showPhases() {
  watch(["labels", "proposal"], drawRows);
  watch(["labels", "proposal", "now"], drawProbabilities);
  watch(["pointing"], () => {
    list.classList.toggle("pointing", state.pointing);
    find("#pointing").ariaPressed = state.pointing;
    find("#starting").ariaPressed = !state.pointing;
  });
}
