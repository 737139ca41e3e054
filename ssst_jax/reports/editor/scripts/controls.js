// Joins keys and buttons to the commands. A key does the same wherever the focus is.

import {mark} from "actions.js";
import {COMMANDS, PHASE_KEYS} from "commands.js";
import {find, make} from "dom.js";
import {state, watch} from "state.js";

const NAMES = {" ": "Space", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓"};

/** As the commands' table spells it. Digits and other scripts' letters go by their place. */
function keyName({code, key}) {
  const byPlace = /^Digit/.test(code) || (/^Key/.test(code) && /^\p{L}$/u.test(key) && key > "z");
  const name = byPlace ? code.at(-1) : (NAMES[key] ?? key);
  return name.length === 1 ? name.toUpperCase() : name;
}

function onKey(event) {
  const name = keyName(event),
    control = event.ctrlKey || event.metaKey;
  if (event.altKey || find("dialog[open]")) return;
  const shift = event.shiftKey && /^[A-Z←→]$/.test(name); // Signs need Shift on some keyboards.
  const keys = `${control ? "Ctrl+" : ""}${shift ? "Shift+" : ""}${name}`;
  const command = Object.values(COMMANDS).find(command => command.keys.includes(keys));
  const phase = control ? -1 : [...PHASE_KEYS].indexOf(name);
  if (command) command.possible() && command.run();
  else if (phase in state.phases) event.repeat || mark(phase, state.pointing || event.shiftKey);
  else return;
  event.preventDefault();
}

function wireButtons() {
  for (const button of document.querySelectorAll("[data-command]")) {
    const {keys, text, run, possible} = COMMANDS[button.dataset.command];
    button.onclick = () => run();
    button.title = keys.length ? `${text} (${keys[0]})` : text;
    if (!button.textContent) button.ariaLabel = text;
    watch(["now", "labels", "proposal", "view", "source"], () => (button.disabled = !possible()));
  }
}

function wireTabs() {
  const tabs = [...document.querySelectorAll("[aria-controls]")];
  for (const chosen of tabs)
    chosen.onclick = () =>
      tabs.forEach(tab => {
        tab.ariaPressed = tab === chosen;
        find(`#${tab.getAttribute("aria-controls")}`).hidden = tab !== chosen;
      });
}

function fillHelp() {
  const rows = [
    {keys: ["1, 2, 3…"], text: "Start that phase here"},
    {keys: ["Shift+1, 2, 3…"], text: "Drop a point in that phase"},
    ...Object.values(COMMANDS).filter(({keys}) => keys.length),
  ];
  find("#help dl").append(
    ...rows.flatMap(({keys, text}) => [
      make("dt", {}, make("kbd", {}, keys[0])),
      make("dd", {}, text),
    ]),
  );
}

export function listenToControls() {
  document.onkeydown = onKey;
  // Firefox presses the focused button as Space comes up.
  document.onkeyup = event => event.key === " " && !find("dialog[open]") && event.preventDefault();
  wireButtons();
  wireTabs();
  fillHelp();
}
