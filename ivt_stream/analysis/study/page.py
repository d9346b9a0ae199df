"""report.html: one file, which needs no network and runs no code but its own."""

import base64
import hashlib
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from statistics import fmean
from string import Template
from typing import Any, BinaryIO

import msgspec

from ivt_stream import __version__
from ivt_stream.analysis.study.measures import Measured
from ivt_stream.analysis.study.sessions import Facts, Session
from ivt_stream.analysis.study.trial_areas import Placement

#: A moving area is drawn in its first place, with a line through about this many of the others.
_PATH_POINTS = 40

_SHOWN = ("trial", "completed", "start_us", "duration_ms", "loss", "fixation_count")


def drawing(session: Session) -> str:
    """What the page's script draws for one session, as JSON that is safe inside a script tag."""
    screen, outlines = session.facts.setup.screen, dict[bytes, int]()

    def number_of(outline: dict[str, Any]) -> int:
        return outlines.setdefault(msgspec.json.encode(outline), len(outlines))

    def trial(measured: Measured) -> dict[str, Any]:
        return {
            "row": {name: getattr(measured.row, name) for name in _SHOWN},
            "name": measured.trial.name,
            "variables": measured.trial.variables,
            "areas": [
                (number_of(_outline(measured.layout[row.aoi])), round(row.dwell_ms))
                for row in measured.areas
            ],
            "fixations": [
                (round(row.x_mm, 1), round(row.y_mm, 1), round(row.duration_ms))
                for row in measured.fixations
                if row.x_mm is not None and row.y_mm is not None
            ],
        }

    content = {
        "screen": [screen.width_mm, screen.height_mm],
        "validations": session.facts.validations,
        "trials": [trial(measured) for measured in session.trials],
        "outlines": [msgspec.Raw(outline) for outline in outlines],
    }
    return msgspec.json.encode(content).decode().replace("<", "\\u003c")


def write_page(
    sessions: Sequence[Facts], drawings: Sequence[str], left_out: Sequence[str], file: BinaryIO
) -> None:
    script, participants = _asset("report.js"), {facts.participant for facts in sessions}
    problems = "".join(f"<li>{escape(problem)}</li>" for problem in left_out)
    before, after = _asset("report.html").split("$drawings")
    fields = {
        "style": _asset("report.css"),
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "version": __version__,
        "participant_count": f"{len(participants):,}",
        "session_count": f"{len(sessions):,}",
        "trial_count": f"{sum(facts.trial_count for facts in sessions):,}",
        "left_out": f"<div class=alert><h2>Left out</h2><ul>{problems}</ul></div>" * bool(problems),
        "rows": "\n".join(_quality_row(number, facts) for number, facts in enumerate(sessions)),
    }
    file.write(Template(before).substitute(fields).encode(errors="replace"))
    # Each session is parsed only when it is shown, so the page opens at once for any study.
    for number, text in enumerate(drawings):
        file.write(f'<script type="application/json" id="s{number}">{text}</script>\n'.encode())
    file.write(Template(after).substitute(fields).encode())


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


def _outline(placements: Sequence[Placement]) -> dict[str, Any]:
    outline = placements[0].shape.outline()
    some = [*placements[:: len(placements) // _PATH_POINTS + 1], placements[-1]]
    path = [tuple(round(value, 1) for value in each.shape.centre) for each in some]
    return outline | {"path": path} if len(set(path)) > 1 else outline


def _quality_row(number: int, facts: Facts) -> str:
    loss = facts.quality.loss
    numbers = (
        (facts.trial_count, 0),
        (facts.incomplete_count, 0),
        (facts.duration_ms / 60_000, 1),
        (facts.setup.rate_hz, 0),
        (None if loss is None else 100 * loss, 1),
        (facts.quality.precision_deg, 3),
        (fmean(facts.accuracies_deg) if facts.accuracies_deg else None, 2),
        (sum(not validation.passed for validation in facts.validations), 0),
    )
    cells = "".join(
        f"<td>{'–' if value is None else f'{value:.{digits}f}'}</td>" for value, digits in numbers
    )
    return (
        f'<tr data-session="{number}" data-source="{escape(facts.source)}">'
        f'<th scope="row"><a href="#session">{escape(facts.participant)}</a></th>'
        f'<td class="text">{escape(facts.session or "")}</td>{cells}</tr>'
    )
