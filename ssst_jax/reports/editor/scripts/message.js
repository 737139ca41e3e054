// A passing line over the picture, which screen readers speak too.

import {find} from "dom.js";

let timer;

export function say(text) {
  find("#message").textContent = text;
  clearTimeout(timer);
  timer = setTimeout(() => (find("#message").textContent = ""), 3500);
}
