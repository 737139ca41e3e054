// Puts the editor's parts on the page. Whoever calls it finds the video, and saves the labels.

import {listenToControls} from "controls.js";
import {find} from "dom.js";
import {listenToPointer} from "dragging.js";
import {showLanes} from "lanes.js";
import {showMoments} from "moments.js";
import {showPhases} from "phase_list.js";
import {showPlayer} from "player.js";
import {showSegments} from "segment_list.js";
import {state} from "state.js";
import {showThumbnails} from "thumbnails.js";
import {followPlayhead} from "view.js";

export function showEditor() {
  document.title = find("h1").textContent = state.name;
  followPlayhead();
  showPlayer();
  showLanes();
  showThumbnails();
  showPhases();
  showSegments();
  showMoments();
  listenToPointer();
  listenToControls();
}
