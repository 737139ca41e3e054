"""Chooses the one tier of a file that counts. It never guesses between several."""

import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath

from ssst_jax.labels import video_names
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.phases import name_key
from ssst_jax.runtime.errors import UserError, some

_MOST_LISTED = 30


def of_video(file: str, tiers: Sequence[Annotations], name: str) -> Sequence[Annotations]:
    """The named video's tiers. A file that speaks of one video is taken at its own name."""
    if len(named := dict.fromkeys(tier.video for tier in tiers)) < 2:
        return tiers
    videos = video_names.Videos([PurePosixPath(name)])
    ours = [video for video in named if video_names.name_of(video).casefold() == name.casefold()]
    ours = ours or list(filter(videos.find, named)) or [video for video in named if not video]
    if not ours:
        raise UserError(
            f"{file}: it labels {some(map(repr, named))}, and not {name!r}. If it is named after "
            "a video, give it another name. In Python, choose with read_labels(video=...)."
        )
    return [tier for tier in tiers if tier.video in ours]


def choose(
    file: str, tiers: Sequence[Annotations], as_prediction: bool = False, wanted: str | None = None
) -> Annotations:
    """The checked tier that holds the truth, or the prediction. `wanted` is `--tier`."""
    found = _side(tiers, as_prediction)
    about = f" for {video_names.name_of(tiers[0].video)}" if tiers[0].video else ""
    if wanted:
        offered = found if as_prediction else tiers
        in_turn = (_named(offered, name) for name in (wanted, *wanted.split(",")))
        named = next((each for each in in_turn if any(tier.names for tier in each)), [])
        named = named or _named(offered, wanted)
        # A plain table needs no choosing, and nor does a prediction with one tier.
        if not named and not as_prediction and (len(tiers) > 1 or tiers[0].from_tool):
            raise UserError(
                f"{file}: it has no tier {wanted!r}{about}. {_choices(tiers)} "
                "Where files differ, list several in order of preference: --tier=a,b."
            )
        found = named or found
    if not (found := [tier for tier in found if tier.names]):
        kind = "predicted" if as_prediction else "labelled"
        raise UserError(f"{file}: it has no {kind} {tiers[0].item}. Fill it in or remove the file.")
    if not all(map(found[0].same_labels, found[1:])):
        if len(files := dict.fromkeys(tier.file for tier in found)) > 1 and found[0].video:
            raise UserError(f"{some(files)} give different labels. Keep one. {_choices(found)}")
        heading = ", or head its column 'prediction'" if as_prediction else ""
        raise UserError(
            f"{file}: it holds different labels{about} in "
            f"{some((tier.tier for tier in found), _MOST_LISTED)}. "
            f"Keep only the one that counts{heading}. {_choices(found)}"
        )
    chosen = found[0].without_redundant_points()
    chosen.check()
    return chosen


def _side(tiers: Sequence[Annotations], as_prediction: bool) -> list[Annotations]:
    found = [tier for tier in tiers if tier.predicted is as_prediction]
    usual = [tier for tier in tiers if not tier.on_request]
    found = found or [tier for tier in usual if tier.predicted is None]
    # A prediction that someone has checked may serve as labels, but labels never as a prediction.
    return found or ([] if as_prediction else usual)


def _named(tiers: Sequence[Annotations], wanted: str) -> list[Annotations]:
    """The tiers whose own name that is, or else that have all the names that slashes part."""
    keys = _keys([wanted])
    own = [tier for tier in tiers if _keys(tier.tier_names[:1]) == keys]
    return own or [tier for tier in tiers if keys <= _keys(tier.tier_names)]


def _keys(names: Sequence[str]) -> set[str]:
    return {name_key(part) for name in names for part in name.split("/")}


def _choices(tiers: Sequence[Annotations]) -> str:
    """The shortest values of `--tier` that tell the tiers apart."""
    listed = tiers[: _MOST_LISTED + 1]
    shared = set.intersection(*(set(tier.tier_names) for tier in listed))

    def value(tier: Annotations) -> str:
        names = [name for name in tier.tier_names if name not in shared] or tier.tier_names[:1]
        values = ["/".join(names[:count]) for count in range(1, len(names) + 1)]
        return min(values, key=lambda each: len(_named(listed, each)), default="")

    flags = dict.fromkeys(f"--tier={shlex.quote(each)}" for each in map(value, listed) if each)
    return f"To choose, give one of: {some(flags, _MOST_LISTED)}." if flags else ""
