// Everything that a key or a tool's button does. The help is drawn from this table too.

import * as actions from "actions.js";
import {find} from "dom.js";
import {download} from "download.js";
import {boundaries} from "edits.js";
import {future, past, redo, undo} from "history.js";
import {changeSpeed, seek, step, togglePlay, video} from "player.js";
import {moments, pending, shownSegments} from "shown.js";
import {set, state} from "state.js";
import {canZoomIn, canZoomOut, viewed, zoomTo} from "view.js";

export const PHASE_KEYS = "1234567890QWERTYUIOP";

const skip = seconds => () => seek(state.now + seconds);

function stops() {
  const points = state.labels.points.map(({at}) => at);
  return [...boundaries(shownSegments()), ...points].sort((a, b) => a - b);
}

// While the video plays, going back must get past the boundary that it has just left.
const toPrevious = () =>
  seek(stops().findLast(t => t < state.now - state.playing * state.speed) ?? 0);
const toNext = () => seek(stops().find(time => time > state.now) ?? state.seconds);
const toMoment = () => seek((moments().find(({at}) => at > state.now) ?? moments()[0]).at);
const fullScreen = () =>
  document.fullscreenElement ? document.exitFullscreen() : find("#stage").requestFullscreen();

function command(keys, text, run, possible = () => true) {
  return {keys: keys ? keys.split(" ") : [], text, run, possible};
}

export const COMMANDS = {
  play: command("Space", "Play or pause", togglePlay, () => state.source),
  moment: command("N", "The next moment to check", toMoment, () => moments().length),
  back: command("←", "Back ten seconds", skip(-10)),
  forward: command("→", "Forward ten seconds", skip(10)),
  farBack: command("Shift+←", "Back a minute", skip(-60)),
  farForward: command("Shift+→", "Forward a minute", skip(60)),
  stepBack: command(",", "Back one sample", () => step(-1)),
  stepOn: command(".", "Forward one sample", () => step(1)),
  previous: command("↑", "The boundary before", toPrevious),
  next: command("↓", "The next boundary", toNext),
  first: command("Home", "The video's start", skip(-Infinity)),
  last: command("End", "The video's end", skip(Infinity)),
  slower: command("-", "Slower", () => changeSpeed(-1)),
  faster: command("+ =", "Faster, up to 16×", () => changeSpeed(1)),
  accept: command(
    "A",
    "Accept the proposed segment",
    () => actions.accept(actions.proposedHere()),
    actions.proposedHere,
  ),
  acceptAll: command(
    "Shift+A",
    "Accept the whole proposal",
    actions.acceptAll,
    () => pending().length,
  ),
  boundary: command(
    "B",
    "Bring the nearest boundary here",
    actions.bringBoundary,
    () => actions.innerBoundaries().length,
  ),
  split: command("S", "Split the segment here", actions.split, actions.segmentHere),
  stop: command("X", "End the segment here", actions.stop, actions.segmentHere),
  remove: command(
    "Delete Backspace",
    "Delete the point or segment",
    () => actions.remove(actions.markHere()),
    actions.markHere,
  ),
  undo: command("Ctrl+Z", "Undo", undo, () => past.length),
  redo: command("Ctrl+Y Ctrl+Shift+Z", "Redo", redo, () => future.length),
  zoomIn: command("Z", "Zoom in", () => zoomTo(viewed() / 2), canZoomIn),
  zoomOut: command("Shift+Z", "Zoom out", () => zoomTo(viewed() * 2), canZoomOut),
  mute: command("M", "Sound off or on", () => (video.muted = !video.muted)),
  fullScreen: command("F", "Full screen", fullScreen),
  download: command("Ctrl+S", "Download the labels", download),
  help: command("?", "Keys and help", () => find("#help").showModal()),
  starting: command("", "A phase's key starts it", () => set({pointing: false})),
  pointing: command("", "A phase's key marks one moment in it", () => set({pointing: true})),
};
