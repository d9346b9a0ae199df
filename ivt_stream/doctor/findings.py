"""What a check has found, and how it is printed."""

import textwrap
from typing import NamedTuple


class Finding(NamedTuple):
    """`advice` says what to do, and is printed only if the finding is not `good`."""

    name: str
    text: str
    good: bool = True
    advice: str = ""

    def __str__(self) -> str:
        lines = f"{self.name}: {self.text}" + ("" if self.good else f"\n{self.advice}")
        indented = textwrap.indent(lines.strip(), " " * 9).lstrip()
        return f"{'ok' if self.good else 'PROBLEM':9}{indented}"
