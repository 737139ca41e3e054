// The dialog in which phases are named, ordered and renamed.

import {call} from "api.js";
import {find, make, signButton} from "dom.js";
import {state} from "state.js";

const dialog = find("#naming"),
  list = find("#naming ol"),
  problem = find("#naming .warning");

/** `former` is the name that labels have now, if the phase is not new. */
function row(name = "", former = null) {
  const input = make("input", {value: name, former, ariaLabel: "Name of the phase", dir: "auto"});
  const item = make(
    "li.row",
    {},
    input,
    signButton("↑", "Move up", () => item.previousSibling && item.after(item.previousSibling)),
    signButton("×", "Remove", () => item.remove()),
  );
  input.onkeydown = event => {
    if (event.key !== "Enter" || event.isComposing || !input.value.trim()) return; // An empty row submits.
    event.preventDefault();
    if (!item.nextSibling) list.append(row());
    item.nextSibling.firstChild.focus();
  };
  return item;
}

function open() {
  list.replaceChildren(...state.phases.map(name => row(name, name)), row());
  find("#preset").hidden = state.phases.length > 0;
  problem.textContent = "";
  dialog.showModal();
  list.lastChild.firstChild.focus();
}

async function submit(onSaved) {
  const inputs = [...list.querySelectorAll("input")].filter(input => input.value.trim());
  const body = {names: inputs.map(input => input.value), former: inputs.map(input => input.former)};
  try {
    onSaved(await call("PUT", "phases", body));
    dialog.close();
    find("#suggestion a").focus();
  } catch (error) {
    problem.textContent = error.message;
  }
}

export function offerNaming(onSaved) {
  find("#rename").onclick = open;
  find("#cancel").onclick = () => dialog.close();
  find("#add").onclick = () => list.appendChild(row()).firstChild.focus();
  find("#preset").onclick = () =>
    list.replaceChildren(...state.suggestedPhases.map(name => row(name)));
  find("#naming form").onsubmit = event => (event.preventDefault(), submit(onSaved));
  if (!state.phases.length) open();
}
