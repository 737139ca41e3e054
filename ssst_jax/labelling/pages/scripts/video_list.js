// A row per video: its labels over its proposal, and how far it has got.

import {find, make, refill} from "dom.js";
import {state, watch} from "state.js";
import {clock, counted, percent} from "text.js";

const total = segments => segments.reduce((sum, {start, end}) => sum + end - start, 0);

function ribbon({seconds, labels, proposed}) {
  const across = time => `${(100 * time) / seconds}%`;
  const piece = (kind, phase, style) =>
    make(kind, {title: state.phases[phase], style: {"--colour": state.colours[phase], ...style}});
  const bar =
    kind =>
    ({start, end, phase}) =>
      piece(kind, phase, {left: across(start), width: across(end - start)});
  const pieces = () => [
    ...proposed.map(bar("i.proposed")),
    ...labels.segments.map(bar("i")),
    ...labels.points.map(({at, phase}) => piece("i.point", phase, {left: across(at)})),
  ];
  return make("span.ribbon", {}, ...(seconds ? pieces() : []));
}

function standing({seconds, labels: {segments, points}, proposed, activity}) {
  const share = seconds ? total(segments) / seconds : 0;
  const accepted = total(segments.filter(segment => segment.accepted)) > total(segments) / 2;
  if (activity) return ["soft", activity];
  if (share > 0.99) return ["done", accepted ? "✓ Accepted" : "✓ Labelled"];
  if (segments.length) return ["soft", seconds ? `${percent(share)} labelled` : "Has labels"];
  if (points.length) return ["soft", counted(points.length, "point")];
  return ["soft", proposed.length ? "Proposed" : ""];
}

function row(video, index) {
  const [kind, text] = standing(video);
  return make(
    "li",
    {},
    make(
      "a",
      {href: `video${index}`},
      make("bdi.clipped", {title: video.name}, video.name),
      make("span.length.soft", {}, video.seconds ? clock(video.seconds) : ""),
      ...(video.fault
        ? [make("span.warning", {}, video.fault)]
        : [ribbon(video), make(`span.standing.clipped.${kind}`, {}, text)]),
    ),
  );
}

/** Only the rows that differ are replaced, so that a click on another one is never lost. */
function drawRows() {
  const list = find("#videos"),
    rows = state.videos.map(row);
  if (list.children.length !== rows.length) return refill(list, rows);
  rows.forEach((item, index) => {
    const link = list.children[index].firstChild;
    if (!link.isEqualNode(item.firstChild)) link.replaceChildren(...item.firstChild.children);
  });
}

export function showVideos() {
  watch(["videos", "phases"], drawRows);
}
