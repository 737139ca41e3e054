// The labels and the proposal as one timeline, in which labels come first.

import {byStart, holding, uncovered} from "edits.js";
import {state} from "state.js";

/** The parts of the proposal that are still to be accepted. */
export const pending = () => uncovered(state.proposal?.segments ?? [], state.labels.segments);

export function shownSegments() {
  const proposed = pending().map(segment => ({...segment, proposed: true}));
  return [...state.labels.segments, ...proposed].sort(byStart);
}

/** The phase at a time, if any, and a word on how it is known, unless by a label. */
export function phaseAt(seconds) {
  const at = Math.min(seconds, state.seconds - 1e-3);
  const label = holding((state.dragged ?? state.labels).segments, at);
  if (label) return {phase: label.phase, standing: ""};
  const proposed = holding(state.proposal?.segments ?? [], at);
  if (!proposed) return {standing: "No label"};
  const unfamiliar = holding(state.proposal.unfamiliar, at);
  return {phase: proposed.phase, standing: unfamiliar ? "unfamiliar picture" : "proposed"};
}

export function describe(seconds) {
  const {phase, standing} = phaseAt(seconds);
  return [state.phases[phase], standing].filter(Boolean).join(", ");
}

/** The moments worth a look, less those that have been labelled since. */
export function moments() {
  return (state.proposal?.moments ?? []).filter(
    moment =>
      uncovered(
        [moment],
        state.labels.segments.filter(s => !s.accepted),
      ).length,
  );
}
