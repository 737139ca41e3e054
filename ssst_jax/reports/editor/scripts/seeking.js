// Opening and seeking video elements.

/** Gives whether the browser can show that video. */
export function open(video, url) {
  return new Promise(resolve => {
    video.onerror = () => resolve(false);
    // A browser that knows the sound's codec but not the picture's reports no error.
    video.onloadedmetadata = () => resolve(video.videoWidth > 0);
    video.src = url;
  });
}

/** A function that seeks. Each seek may finish, so that the picture keeps up with a drag. */
export function seeker(video) {
  let waiting = null;
  const seek = seconds => {
    waiting = video.seeking ? seconds : null;
    // Browsers round a time down, to the frame before the one that starts at it.
    if (!video.seeking) video.currentTime = seconds + 1e-3;
  };
  video.addEventListener("seeked", () => waiting === null || seek(waiting));
  return seek;
}
