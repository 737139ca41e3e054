"""The time of a stream's `push` when every frame is a sample, at the start and hours later."""

from collections.abc import Iterator

import end_to_end
import processes
import table
import videos
from options import Options


def rows(options: Options) -> Iterator[table.Row]:
    video = videos.make(options.scratch, 480, videos.LONG_GOP, 0.4, options.footage)
    environment = processes.on(options.device) | processes.HUGE_PAGES
    cases = ("paper", options.paper_hours, 10), ("dinov2", options.dinov2_hours, 100)
    for recipe, hours, most in cases:
        model = end_to_end.model(options, recipe)
        points, _ = processes.call(
            "ours.stream.pushes", environment, model=model, video=video, hours=hours
        )
        for samples, milliseconds, megabytes in points:
            work = f"`push` of 854x480, {recipe}, {options.device.upper()}, by sample {samples:,}"
            row = table.alone(work, "ms", milliseconds, most)
            yield row._replace(ours=f"{row.ours} ({megabytes:.0f} MB resident)")
