"""The sessions of all inputs together, and what a user should know about them."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import BinaryIO, NamedTuple

from ivt_stream.analysis.study import page, tables
from ivt_stream.analysis.study.sessions import Facts, Session
from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.precision import Tally

FILES = (*tables.NAMES, "report.html")

log = logging.getLogger(__name__)


class Part(NamedTuple):
    """A session in the compact form in which it waits for the others."""

    facts: Facts
    tables: tables.SessionTables
    drawing: str


def part_of(session: Session) -> Part:
    return Part(session.facts, tables.session_tables(session.trials), page.drawing(session))


def settled(sessions: Sequence[Facts], settings: Settings) -> list[Facts]:
    """The same sessions, each under a name of its own. Refuses a study without a trial."""
    if any(facts.has_trials for facts in sessions):
        # A recording stands in for a trial only where that cannot mix it with real trials.
        sessions = [facts if facts.has_trials else _without_trials(facts) for facts in sessions]
    elif settings.trial_start:
        markers = [repr(text[:60]) for facts in sessions for text in facts.first_markers]
        raise UserError(
            f"no marker fits --trial-start {settings.trial_start}; "
            + (f"the first ones are {', '.join(markers[:5])}" if markers else "there are none")
        )
    elif not any(facts.trial_count for facts in sessions):
        raise UserError("the recordings hold neither a trial nor any gaze")
    return list(_named_once(sessions))


def write_report(
    parts: Sequence[Part], settings: Settings, left_out: Sequence[str], files: Sequence[BinaryIO]
) -> None:
    """`files` are those of `FILES`. `left_out` says what was wrong with each input that failed."""
    sessions = settled([part.facts for part in parts], settings)
    parts = [
        part._replace(facts=facts) if facts.trial_count else part_of(Session(facts, []))
        for part, facts in zip(parts, sessions, strict=True)
    ]
    renamed = tables.write_tables([(part.facts, part.tables) for part in parts], files[:-1])
    page.write_page(sessions, [part.drawing for part in parts], left_out, files[-1])

    for key, header in renamed.items():
        log.info("The variable %r is in the column %s, as the report uses its name.", key, header)
    if not any(facts.has_trials for facts in sessions):
        log.info("There are no trials, so each recording counts as one; see --trial-start.")
    used = set[int]().union(*(facts.used_trial_aois for facts in sessions))
    unused = [area.name for number, area in enumerate(settings.trial_aois) if number not in used]
    if unused:
        log.warning(
            "%d of the trial_aois fit no trial, such as %r; compare their trial and where "
            "with trials.tsv.",
            len(unused),
            unused[0],
        )
    elif all(part.tables.rows["areas.tsv"].is_empty() for part in parts):
        log.info("There are no areas, so areas.tsv has no rows; give some with --config.")


def _without_trials(facts: Facts) -> Facts:
    log.warning("%s has no trial, so it is left out.", facts.source)
    return replace(facts, quality=Tally(), duration_ms=0, trial_count=0, accuracies_deg=[])


def _named_once(sessions: Sequence[Facts]) -> Iterable[Facts]:
    """Participant, session and trial together must name one row, or joins would go wrong."""
    given = {(facts.participant, facts.session) for facts in sessions}
    taken: set[tuple[str, str | None]] = set()
    for facts in sessions:
        if not facts.trial_count:
            yield facts
            continue
        name, number = facts.session, 1
        while (key := (facts.participant, name)) in taken or (number > 1 and key in given):
            number += 1
            name = f"{facts.session or ''} ({number})".lstrip()
        if number > 1:
            log.warning(
                "%s repeats the participant and session of another recording, so its session "
                "is called %r.",
                facts.source,
                name,
            )
        taken.add(key)
        yield replace(facts, session=name)
