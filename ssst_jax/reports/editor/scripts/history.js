// Every change to the labels goes through here, so that it can be undone.

import {say} from "message.js";
import {set, state} from "state.js";

export const past = [],
  future = [];

export function commit(labels, description) {
  if (JSON.stringify(labels) === JSON.stringify(state.labels)) return;
  past.push({labels: state.labels, description});
  future.length = 0;
  set({labels});
  say(description);
}

/** The labels are about to be replaced by someone else's. */
export function forget() {
  past.length = future.length = 0;
}

export const undo = () => travel(past, future, "Undone");
export const redo = () => travel(future, past, "Redone");

function travel(from, to, verb) {
  const {labels, description} = from.pop();
  to.push({labels: state.labels, description});
  set({labels});
  say(`${verb}: ${description}`);
}
