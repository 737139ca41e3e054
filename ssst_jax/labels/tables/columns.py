"""Works out which columns of a label table hold the times and the phases."""

import collections
import dataclasses
import functools
import re

from ssst_jax.labels.frames import is_image, split_image_name
from ssst_jax.labels.phases import name_key, words
from ssst_jax.labels.tables.times import is_time
from ssst_jax.runtime.errors import UserError

_UNITS = r"(?:time(?:code)?|tc)?(?:in)?(?:s|secs?|seconds?|(?:h?h)?mmss(?:f*|frames))?"
_START, _END = "start|begin|from|onset", "end|stop|finish|to|until|offset"
# Each role's headings, best first, with no letter case, spaces or punctuation.
_PHASE = (
    r"phase(?:name|label)",
    r"(?:surgical)?phases?",
    r"phase(?:id|idx|index|number)|labels?|class|step|stage",
)
_TIMED_START = rf"(?:phase)?(?:{_START})(?:ofphase)?{_UNITS}"
_TIMED_END = rf"(?:phase)?(?:{_END})(?:ofphase)?{_UNITS}"
_FRAME = r"frames?(?:id|index|idx|number|num|no|nr)?"
_TIME = rf"(?:time|timestamp|timecode|seconds?){_UNITS}"
_POINT = rf"at(?:frame|{_UNITS})"
_START_FRAME = rf"(?:{_START}|first){_FRAME}|frame(?:start|begin)"
_END_FRAME = rf"(?:{_END}|last){_FRAME}|frame(?:end|stop)"
_IMAGE = r"(?:image|img|frame|file)(?:file)?(?:name|path|id)?|path"
_STARTS = (_TIMED_START, _START_FRAME, _POINT, _FRAME, _TIME, _IMAGE)
_ID = r"(?:name|id|path|no|nr|num|number)"
_VIDEOS = (
    rf"(?:video|vid|recording)(?:file)?{_ID}?",
    rf"file{_ID}?",
    rf"(?:case|trial){_ID}?|(?:operation|surgery|procedure){_ID}",
    rf"patient{_ID}?",
)
_VIDEO_IF_FIRST = r"operation|surgery|procedure"  # Elsewhere, these may say what is being done.
_VIDEO_OR_ROW = rf"{_ID}|(?:op|subject|study|clip|session){_ID}?"  # These may only name each row.
_RATER = rf"(?:annotator|rater|coder|labell?er|observer|level|tier|track){_ID}?"
_LEVEL = r"(?:step|stage|task|gesture|action|activity|subphase)s?(?:id|name|label)?"
_DURATION = rf"(?:duration|length){_UNITS}"
_LIKE_AN_END = re.compile(r"(?<![a-z])(end|stop|finish|until|duration)", re.IGNORECASE)
# The words of headings that tell a prediction from the truth.
_PREDICTED = re.compile(r"y?preds?|predict\w*|y?hat|model|output|estimated?|inferred|argmax")
_TRUE = re.compile(r"gt|y?true|(ground)?truth|actual|target|reference|gold|annotated|manual")
# Beside `phase`, numbers under these are as likely an organ's id or a flag as the true phase.
_ORGAN_OR_FLAG = ("target", "reference", "annotated", "manual")
_PHASE_WORD = re.compile(r"phases?|labels?|class|y|y?preds?|predict\w*|gt|(ground)?truth|ytrue")
_FILLERS = {"ground", "surgical", "step", "stage", "name", "id", "idx", "index"}
_NOT_THE_PHASE = re.compile(
    r"next|prev(ious)?|following|notes?|comments?|correct|errors?|match|count|prob\w*|conf\w*|score"
)
# Whole headings of columns whose cells may by chance be phases' names or ids.
_OTHER_SUBJECT = re.compile(
    r"(remark|description|event|activity|action|step|tool|video|case|fold)s?(id|name)?"
)


@dataclasses.dataclass(frozen=True)
class Columns:
    count: int
    phases: dict[int, str]  # The heading of each column that is named as a phase column.
    start: int
    end: int | None = None
    in_frames: bool = False
    per_frame: bool = False
    end_is_duration: bool = False
    points: bool = False  # Whether each row gives one moment.
    end_is_last: bool = False  # Whether its heading says that an end frame is inclusive.
    image_names: bool = False  # Whether frames are given as the names of images.
    headless: bool = False
    video: int | None = None
    rater: int | None = None  # Or a column that names each row's level.
    levels: dict[int, str] = dataclasses.field(default_factory=dict)  # Steps, say, beside phases.
    others: dict[int, str] = dataclasses.field(default_factory=dict)  # They may hold phases too.
    numbers: dict[int, str] = dataclasses.field(default_factory=dict)  # They may hold phase ids.


def find_header(file: str, top: list[list[str]]) -> tuple[Columns, int] | None:
    """The columns that a header names, and how many rows come before the data."""
    for number, row in enumerate(top, start=1):
        if columns := _read_header(f"{file}, row {number}", row):
            above = number + any(_gives_units(columns, each) for each in top[number : number + 1])
            if found := _with_image_names(columns, row, top[above:]):
                return _with_other_columns(found, row, top[above:]), above
    return None


def _with_image_names(columns: Columns, header: list[str], top: list[list[str]]) -> Columns | None:
    """Notes whether frames go by their images' names. None if the files named are not images."""
    if not columns.per_frame:
        return columns
    heading, first = heading_key(header[columns.start]), _first_cell(top, columns.start)
    if heading.startswith(("file", "path")) and not is_image(first):
        return None
    named = not is_time(first) and not first.startswith("-") and bool(split_image_name(first)[1])
    return dataclasses.replace(columns, image_names=named)


def _first_cell(top: list[list[str]], column: int) -> str:
    return next((row[column].strip() for row in top if row[column:] and row[column].strip()), "")


def video_column(header: list[str], top: list[list[str]]) -> int | None:
    """The column that names each row's video, given the first rows below the header."""
    keys = {x: heading_key(h) for x, h in enumerate(header) if not is_image(_first_cell(top, x))}
    found = [x for pattern in _VIDEOS for x, key in keys.items() if re.fullmatch(pattern, key)]
    firsts = [row[0].strip() for row in top if row and row[0].strip()]
    vague = re.fullmatch(_VIDEO_OR_ROW, keys.get(0, "")) and 0 < len(set(firsts)) <= len(firsts) / 2
    return next(iter(found), 0 if vague or re.fullmatch(_VIDEO_IF_FIRST, keys.get(0, "")) else None)


def rater_column(header: list[str]) -> int | None:
    return next((x for x, h in enumerate(header) if re.fullmatch(_RATER, heading_key(h))), None)


def is_phase_heading(heading: str) -> bool:
    key = heading_key(heading)
    return any(re.fullmatch(pattern, key) for pattern in _PHASE) or _names_its_side(heading)


def _gives_units(columns: Columns, row: list[str]) -> bool:
    """Whether a row only says that times are in the unit that the header implies."""
    keys = collections.defaultdict(str, enumerate(map(heading_key, row)))
    unit = f"(?:{_FRAME})?" if columns.in_frames else _UNITS
    timed = [keys[column] for column in (columns.start, columns.end) if column is not None]
    named = any(keys[column] not in ("", "text", "name", "id") for column in columns.phases)
    return not named and all(re.fullmatch(unit, key) for key in timed)


@functools.lru_cache(maxsize=1024)
def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]", "", name_key(heading))


def _read_header(place: str, row: list[str]) -> Columns | None:
    keys = list(map(heading_key, row))

    def find(*patterns: str) -> int | None:
        for pattern in patterns:
            found = [column for column, key in enumerate(keys) if re.fullmatch(pattern, key)]
            if len(found) > 1:
                rivals = " and ".join(repr(row[column]) for column in found)
                raise UserError(f"{place}: {rivals} mean the same. Keep one.")
            if found:
                return found[0]
        return None

    if (start := find(*_STARTS)) is None:
        return None
    plain = find(*_PHASE)
    phases = {x: cell.strip() for x, cell in enumerate(row) if x == plain or _names_its_side(cell)}
    if not phases:
        return None
    in_frames = "frame" in keys[start] and "mmss" not in keys[start]
    if re.fullmatch(f"{_FRAME}|{_IMAGE}", keys[start]):
        return Columns(len(row), phases, start, in_frames=True, per_frame=True)
    if re.fullmatch(_POINT, keys[start]):
        return Columns(len(row), phases, start, in_frames=in_frames, points=True)
    end = find(_END_FRAME) if in_frames else find(_TIMED_END, _DURATION)
    for heading in filter(_LIKE_AN_END.search, row if end is None else []):
        raise UserError(
            f"{place}: if {heading!r} gives each phase's end, call it 'end' or 'end_frame' and use "
            "the start's unit. If not, give it another name."
        )
    lasts = end is not None and bool(re.fullmatch(_DURATION, keys[end]))
    last = end is not None and keys[end].startswith("last")
    return Columns(len(row), phases, start, end, in_frames, end_is_duration=lasts, end_is_last=last)


def is_predicted(heading: str) -> bool | None:
    """Whether a heading speaks of a prediction, or of the truth. None if of neither."""
    if any(map(_PREDICTED.fullmatch, words(heading))):
        return True
    return False if any(map(_TRUE.fullmatch, words(heading))) else None


def _names_its_side(heading: str) -> bool:
    """Whether it can only mean the true or the predicted phase, as `gt` and `model_label` do."""
    found = set(words(heading)) - _FILLERS
    if is_predicted(heading) is None or not any(map(_PHASE_WORD.fullmatch, found)):
        return False
    return all(_PHASE_WORD.fullmatch(word) or is_predicted(word) is not None for word in found)


def _with_other_columns(columns: Columns, header: list[str], top: list[list[str]]) -> Columns:
    """Adds the remaining columns, less those that their heading or first cells rule out."""
    others, numbers, levels = {}, {}, {}
    video, rater = video_column(header, top), rater_column(header)
    has_truth = not all(map(is_predicted, columns.phases.values()))
    for column, heading in enumerate(header):
        taken = column in (columns.start, columns.end, video, rater, *columns.phases)
        if not taken and re.fullmatch(_LEVEL, heading_key(heading)):
            levels[column] = heading.strip()
        unrelated = _OTHER_SUBJECT.fullmatch(heading_key(heading))
        if taken or unrelated or any(map(_NOT_THE_PHASE.fullmatch, words(heading))):
            continue
        cells = [row[column].strip() for row in top if row[column:]]
        # Any column of small numbers looks like ids, so it takes a heading to suggest that it is.
        named = is_predicted(heading) is not None or any(map(_PHASE_WORD.fullmatch, words(heading)))
        vague = has_truth and heading_key(heading) in _ORGAN_OR_FLAG
        if (named and not vague) or not any(map(is_time, cells)):
            others[column] = heading.strip()
        elif all(name_key(cell).isdecimal() for cell in cells if cell):
            numbers[column] = heading.strip()
    return dataclasses.replace(
        columns, video=video, rater=rater, levels=levels, others=others, numbers=numbers
    )
