// Labels, and the edits that make new labels from them. Nothing here touches the page.
//
// Labels are {segments, points}, both in order of time. A segment is {start, end, phase, accepted},
// where `accepted` says that it began as a proposal. Segments never overlap. A point is
// {at, phase}, and lies outside every segment. Times are seconds, and a phase is an index.

export const SHORTEST = 0.01; // Of a segment, in seconds.

export const byStart = (a, b) => a.start - b.start;

export const holding = (spans, at) => spans.find(({start, end}) => start <= at && at < end);

export const boundaries = segments => [...new Set(segments.flatMap(s => [s.start, s.end]))];

export function nearest(times, at) {
  return times.reduce((a, b) => (Math.abs(b - at) < Math.abs(a - at) ? b : a), Infinity);
}

/** The parts of `segments` that none of `covers` overlaps. */
export function uncovered(segments, covers) {
  return segments.flatMap(segment => {
    const parts = [];
    let start = segment.start;
    for (const cover of covers.filter(c => c.start < segment.end && c.end > segment.start)) {
      parts.push({...segment, start, end: cover.start});
      start = cover.end;
    }
    parts.push({...segment, start});
    return parts.filter(part => part.end - part.start >= SHORTEST);
  });
}

/** Lays segments over the labels. Each joins any neighbour of its own phase. */
function overlaid(labels, added) {
  const all = [...uncovered(labels.segments, added), ...added].sort(byStart);
  const seams = new Set(boundaries(added)),
    segments = [];
  for (const segment of all) {
    const last = segments.at(-1);
    if (last?.phase === segment.phase && last.end === segment.start && seams.has(last.end)) {
      Object.assign(last, {end: segment.end, accepted: last.accepted || segment.accepted});
    } else segments.push({...segment});
  }
  return withSegments(labels, segments);
}

function withSegments({points}, segments) {
  return {segments, points: points.filter(point => !holding(segments, point.at))};
}

/** The phase lasts until the next boundary, or the next point of another phase, or `end`. */
export function start(labels, at, phase, end) {
  const others = labels.points.filter(point => point.phase !== phase).map(point => point.at);
  const later = [...boundaries(labels.segments), ...others].filter(time => time >= at + SHORTEST);
  const accepted = holding(labels.segments, at)?.accepted ?? false;
  return overlaid(labels, [{start: at, end: Math.min(end, ...later), phase, accepted}]);
}

/** Leaves the rest of the segment at that time unlabelled. */
export function stop(labels, at) {
  const rest = {start: at, end: holding(labels.segments, at).end};
  return withSegments(labels, uncovered(labels.segments, [rest]));
}

/** Without anything after that time. */
export function cut({segments, points}, end) {
  const rest = {start: end, end: Infinity};
  return {segments: uncovered(segments, [rest]), points: points.filter(({at}) => at < end)};
}

export function split(labels, at) {
  return withSegments(labels, uncovered(labels.segments, [{start: at, end: at}]));
}

export const relabel = (labels, segment, phase) => overlaid(labels, [{...segment, phase}]);

/** Labels what the proposed segments cover, but no label, nor any point that says otherwise. */
export function accept(labels, proposed, sample) {
  const disputed = labels.points
    .filter(({at, phase}) => holding(proposed, at)?.phase !== phase)
    .map(({at}) => ({start: at, end: at + sample}));
  const added = uncovered(uncovered(proposed, labels.segments), disputed);
  return overlaid(
    labels,
    added.map(segment => ({...segment, accepted: true})),
  );
}

/** Moves the boundary at `from` towards `to`, as far as the boundaries on either side of it. */
export function move(labels, from, to) {
  const others = boundaries(labels.segments);
  const low = Math.max(0, ...others.filter(time => time < from));
  const high = Math.min(...others.filter(time => time > from));
  const moved = time => (time === from ? Math.min(Math.max(to, low), high) : time);
  const segments = labels.segments.map(s => ({...s, start: moved(s.start), end: moved(s.end)}));
  return withSegments(
    labels,
    segments.filter(s => s.end - s.start >= SHORTEST),
  );
}

/** It takes the place of any point within `reach`. */
export function point({segments, points}, at, phase, reach) {
  const kept = points.filter(other => Math.abs(other.at - at) >= reach);
  return {segments, points: [...kept, {at, phase}].sort((a, b) => a.at - b.at)};
}

/** Without that segment or point. */
export function remove({segments, points}, mark) {
  return {segments: segments.filter(s => s !== mark), points: points.filter(p => p !== mark)};
}
