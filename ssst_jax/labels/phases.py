"""Phase lists, and how names in label files are matched to them."""

import functools
import re
import unicodedata
from collections.abc import Iterable

from ssst_jax.runtime.errors import UserError

type Phases = tuple[str, ...]

UNLABELLED = -1
MAX_PHASES = 200

M2CAI16: Phases = (
    "TrocarPlacement",
    "Preparation",
    "CalotTriangleDissection",
    "ClippingCutting",
    "GallbladderDissection",
    "GallbladderPackaging",
    "CleaningCoagulation",
    "GallbladderRetraction",
)
CHOLEC80: Phases = M2CAI16[1:]

_MINUS = "\N{MINUS SIGN}"
_SIGNIFICANT_DASH = re.compile(r"^[-\u2010-\u2015]\s*(?=\d+$)|(?<=\d)[-_\u2010-\u2015](?=\d)")
_BLANK = re.compile(
    rf"[?/.*\xb7\u2205{_MINUS}]*|{_MINUS}\d+|\\n|\[\]|#nv|n[/.]d"
    r"|[#<(\[]?(n[/.\\]?a|na[nt]|null|none|nil|blank|empty|missing|tbd|unknown|unclear|undef"
    r"|no(label|data|value)|not(applicable|available)"
    r"|(un|not)(labell?ed|annotated|assigned|specified|defined|set))[>)\]]?"
)


@functools.lru_cache(maxsize=1024)
def name_key(name: str) -> str:
    """What is left of a name without its letter case, spaces and stray punctuation."""
    folded = unicodedata.normalize("NFKC", name).casefold().strip().removeprefix("'").rstrip(".")
    folded = re.sub(r"^(\W?\d+)\.0+$", r"\1", folded)  # An id, as pandas writes it.
    folded = _SIGNIFICANT_DASH.sub(_MINUS, folded)
    ignored = ("Zs", "Cc", "Cf", "Pc", "Pd")  # Spaces, controls, underscores and dashes.
    return "".join(letter for letter in folded if unicodedata.category(letter) not in ignored)


def one_line(name: str) -> str:
    """A name without line breaks, or the control characters that XML and WebVTT forbid."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]+", " ", name)


def words(name: str) -> list[str]:
    """The words of `true_phase`, `truePhase` or `True phase`, in lower case."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def is_blank(name: str) -> bool:
    """Whether a name is one of the ways in which people and programs write "no label"."""
    return bool(_BLANK.fullmatch(name_key(name)))


def matches(old: Phases, new: Phases) -> list[list[bool]]:
    """Whether each old phase is each new one, by name: [K, K']."""
    keys = [name_key(name) for name in new]
    return [[name_key(name) == key for key in keys] for name in old]


def parse_phases(given: str | Iterable[str]) -> Phases:
    """Reads `m2cai16`, `cholec80` or a list of names, which in a string are separated by commas."""
    names = given.split(",") if isinstance(given, str) else list(map(str, given))
    text = ",".join(names)
    if known := {"m2cai16": M2CAI16, "cholec80": CHOLEC80}.get(name_key(text)):
        return known
    phases = tuple(one_line(name).strip() for name in names)
    keys = {name_key(name) for name in phases} - {""}
    if not 2 <= len(keys) == len(phases) <= MAX_PHASES:
        raise UserError(
            f"--phases={text}: give m2cai16, cholec80, or 2 to {MAX_PHASES} different names "
            "separated by commas."
        )
    return phases


def known_phases(names: Iterable[str]) -> Phases | None:
    """The public data set's list that holds all of `names`, if one does."""
    keys = {name_key(name) for name in names}
    for phases in (CHOLEC80, M2CAI16):
        if keys and keys <= {name_key(phase) for phase in phases}:
            return phases
    return None
