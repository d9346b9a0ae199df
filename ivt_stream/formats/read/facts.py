"""What a file states in words, outside its rows."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

#: Parts of a dialect's patterns: what stands between a label and its value, and kinds of value.
THEN = r"\W*?[:\t;,|][\s;,|]*"
NUMBER = r"(\d{1,9}(?:[.,]\d+)?)"
SIZE = rf"{NUMBER}\s*x\s*{NUMBER}"
WORDS = r"([^\s;,|].*)"


@dataclass(frozen=True)
class Facts:
    """None is not stated."""

    screen_px: tuple[float, float] | None = None
    screen_cm: tuple[float, float] | None = None
    distance_cm: float | None = None
    gaze_unit: str | None = None
    recording: str | None = None
    participant: str | None = None


def read_facts(patterns: Mapping[str, str], lines: Iterable[str]) -> Facts:
    """The first statement of each counts."""
    found: dict[str, tuple[str, ...]] = {}
    for line in lines:
        bare = line.replace('"', "").strip("\t;,| \n")
        for name, pattern in patterns.items():
            if name not in found and (match := re.match(pattern, bare, re.IGNORECASE)):
                found[name] = match.groups()

    def number(name: str, index: int = 0) -> float:
        return float(found[name][index].replace(",", ".")) if name in found else 0.0

    def size(name: str) -> tuple[float, float] | None:
        sides = number(name), number(name, 1)
        return sides if min(sides) >= 1 else None

    def words(name: str) -> str | None:
        return found[name][0] if name in found else None

    return Facts(
        size("screen_px"),
        size("screen_cm"),
        number("distance_cm") or None,
        words("gaze_unit"),
        words("recording"),
        words("participant"),
    )
