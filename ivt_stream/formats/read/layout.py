"""Where a file's header is, and how its rows are laid out below it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from ivt_stream.errors import UserError
from ivt_stream.formats.read.lines import TextFile, encode, read_lines, split, without_empty_end

MAX_COLUMNS = 20_000
MAX_TITLE_ROWS = 300

#: A row with this score is the header, whatever follows it.
CERTAIN = 1000

_SEPARATORS = "\t;,| "
_FIRST_ROWS = 50


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]
    #: The lines above the header, and the first ones below it that are not empty.
    title: list[str]
    first_rows: list[str]
    #: Some editors and writers drop the empty cells at the end of every row.
    trimmed: bool = False

    @property
    def named(self) -> int:
        """The width of the header up to its last name."""
        return len(without_empty_end(self.header))


def find_layout(file: TextFile, score: Callable[[Sequence[str]], int]) -> Layout:
    """`score` says how much a row of cells looks like the header."""
    best, found = 0, None
    above: list[str] = []
    with file.open() as (text, _):
        for number, line in enumerate(islice(read_lines(text), MAX_TITLE_ROWS + 1), 1):
            encode(line, number)
            for separator in _SEPARATORS:
                cells = split(line, separator)
                if len(cells) > MAX_COLUMNS and separator != " ":
                    raise UserError(
                        f"line {number} has more than {MAX_COLUMNS:,} columns, the limit"
                    )
                if len(cells) <= MAX_COLUMNS and (points := score(cells)) > best:
                    best, header = points, [cell.strip() for cell in cells]
                    found = Layout(separator, header, list(above), [])
            if best >= CERTAIN:
                break
            above.append(line[:1000])
        if found is None:
            first = next(filter(None, map(str.strip, above)), None)
            raise UserError(
                f"no header with a time and gaze columns was found; it begins {first[:60]!r}. "
                "For a table of your own, set `columns` in --config"
                if first
                else "it is empty"
            )
        text.seek(0)
        below = islice(read_lines(text), len(found.title) + 1, len(found.title) + 1 + _FIRST_ROWS)
        return replace(found, first_rows=[line for line in below if line.strip()])


def fit_to_rows(layout: Layout) -> Layout:
    """With what the first rows say about the header."""
    rows = [split(line, layout.separator) for line in layout.first_rows]
    width = len(layout.header)
    if rows and Counter(map(len, rows)).most_common(1)[0][0] == width + 1:
        # R writes its row names without a header cell above them.
        filled = any(row[-1].strip() for row in rows if len(row) > width)
        if filled and (layout.separator != "," or layout.first_rows[0].startswith('"')):
            layout = replace(layout, header=["", *layout.header])
    named = layout.named
    short = sum(len(row) < named for row in rows[:-1])
    return replace(layout, trimmed=short > 1 and all(row[-1] for row in rows))
