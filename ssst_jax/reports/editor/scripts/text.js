// Numbers as people read them.

/** `m:ss`, or `h:mm:ss` from the first hour on. */
export function clock(seconds) {
  const [hour, minute, second] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(
    Math.floor,
  );
  const padded = number => String(number).padStart(2, "0");
  return `${hour ? `${hour}:${padded(minute)}` : minute}:${padded(second)}`;
}

export const duration = seconds => clock(Math.round(seconds));
export const span = ({start, end}) => `${clock(start)} – ${clock(end)}`;
export const percent = share => `${Math.round(100 * share)}%`;
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
