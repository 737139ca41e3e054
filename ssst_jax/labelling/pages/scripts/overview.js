// The first page: every video, what to take next, how good the model is, and the final model.

import {showAccuracy} from "accuracy.js";
import {call, pause} from "api.js";
import {find} from "dom.js";
import {offerNaming} from "naming.js";
import {set, state, watch} from "state.js";
import {counted} from "text.js";
import {showVideos} from "video_list.js";

/** Redraws only what has changed, which keeps selections and the focus. */
function take(news) {
  const changed = ([field, value]) => JSON.stringify(value) !== JSON.stringify(state[field]);
  set(Object.fromEntries(Object.entries(news).filter(changed)));
}

function showProgress() {
  const total = counted(state.videos.length, "video");
  find("#progress").textContent =
    state.ready < state.videos.filter(video => !video.fault).length
      ? `The model has read ${state.ready} of ${total}. You need not wait.`
      : total;
  find("#faults").textContent = state.faults.join(" ");
  find("#faults").hidden = !state.faults.length;
}

function showSuggestion() {
  const {next} = state,
    link = find("#suggestion a");
  find("#suggestion h2").textContent = next ? `Next: ${next.name}` : "Every video has labels";
  find("#suggestion .soft").textContent = next?.reason ?? "Train the final model.";
  Object.assign(link, {hidden: !next, href: `video${next?.index}`});
}

function showModel() {
  const {state: stage, command, folder, line, outdated} = state.model,
    outcome = find("#outcome"),
    done = outdated ? "Done, but the labels have changed since. Train again to learn them." : "Done.";
  outcome.textContent =
    state.refusal ||
    {
      idle: "It learns from every video by the whole recipe, which takes far longer than a proposal.",
      training: `Training. ${line}`,
      done: `${done} To use it: ssst predict --model ${folder} --out predictions/ VIDEO`,
      failed: `It failed. ${line}`,
    }[stage];
  outcome.className =
    state.refusal || stage === "failed" ? "warning" : stage === "done" && !outdated ? "done" : "soft";
  find("#train").disabled = stage === "training";
  find("#command").textContent = command;
}

document.title = "Label operations";
watch(["videos", "ready", "faults"], showProgress);
watch(["next"], showSuggestion);
watch(["model", "refusal"], showModel);
showVideos();
showAccuracy();
offerNaming(take);
find("#train").onclick = () =>
  call("POST", "model").then(
    news => take({...news, refusal: ""}),
    error => set({refusal: error.message}),
  );

for (;;) {
  await pause(1.5);
  take(await call("GET", "overview").catch(error => ({faults: [error.message]})));
}
