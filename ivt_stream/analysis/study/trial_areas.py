"""Where each area of a trial lay, and when."""

from collections import defaultdict
from typing import NamedTuple, TypeAlias

from ivt_stream.analysis.logbook import AreaRecord, Logbook
from ivt_stream.analysis.study.trials import Trial
from ivt_stream.areas.shapes import Shape, place
from ivt_stream.config import Settings
from ivt_stream.errors import UserError
from ivt_stream.screen import Screen


class Placement(NamedTuple):
    start_us: int
    end_us: int
    shape: Shape


#: For each area's name, its placements in time order.
Layout: TypeAlias = dict[str, list[Placement]]


class TrialAreas:
    """Gives the layouts of one session's trials. Ask for them in the trials' order.

    The order of the notes says which changes belong to a trial, and their times only say when.
    So the areas of the next trial never leak into this one, however the two were stamped.
    """

    def __init__(self, book: Logbook, settings: Settings, screen: Screen) -> None:
        self._records, self._settings, self._screen = book.areas, settings, screen
        self._in_force: dict[str, Shape] = {}
        self._applied = 0
        self._shapes: dict[int, Shape] = {}
        self._by_trial_name: dict[str, list[int]] = {}
        self._by_pattern = defaultdict[tuple[str, ...], list[int]](list)
        for number, area in enumerate(settings.trial_aois):
            self._by_pattern[area.trial].append(number)

    @property
    def used(self) -> set[int]:
        """The numbers of the `trial_aois` that some trial has had."""
        return set(self._shapes)

    def layout(self, trial: Trial) -> Layout:
        configured = self._configured(trial)
        whole = {name: [Placement(*trial.span, shape)] for name, shape in configured.items()}
        return self._recorded(trial) | whole

    def _recorded(self, trial: Trial) -> Layout:
        start_us, end_us = trial.span
        layout: Layout = defaultdict(list)
        open_since = {name: (start_us, shape) for name, shape in self._at_start(trial).items()}

        def close(names: list[str], time_us: int) -> None:
            for name in names:
                since_us, shape = open_since.pop(name)
                if since_us < time_us:
                    layout[name].append(Placement(since_us, time_us, shape))

        time_us = start_us
        for record in (self._records[number] for number in trial.area_changes):
            if record.time_us is not None:
                time_us = min(max(time_us, record.time_us + trial.shift_us), end_us)
            shapes = _by_name(record)
            close([name for name in open_since if name in shapes or not record.moved], time_us)
            open_since |= {name: (time_us, shape) for name, shape in shapes.items()}
        close(list(open_since), end_us)
        return dict(layout)

    def _at_start(self, trial: Trial) -> dict[str, Shape]:
        if trial.area_changes.start < self._applied:
            self._in_force, self._applied = {}, 0
        for record in self._records[self._applied : trial.area_changes.start]:
            self._in_force = (self._in_force if record.moved else {}) | _by_name(record)
        self._applied = trial.area_changes.start
        return self._in_force

    def _configured(self, trial: Trial) -> dict[str, Shape]:
        areas = self._settings.trial_aois
        if trial.name not in self._by_trial_name:
            groups = (g for g in self._by_pattern.values() if areas[g[0]].fits_name(trial.name))
            self._by_trial_name[trial.name] = sorted(number for group in groups for number in group)
        shapes: dict[str, Shape] = {}
        for number in self._by_trial_name[trial.name]:
            area = areas[number]
            if not area.fits_variables(trial.variables):
                continue
            if area.name in shapes:
                raise UserError(
                    f"two trial_aois named {area.name!r} fit the trial {trial.name!r}; "
                    "give one of them another name, trial or where"
                )
            if number not in self._shapes:
                placed = place([area], self._screen, self._settings.distance_mm)
                self._shapes[number] = placed.by_name[area.name]
            shapes[area.name] = self._shapes[number]
        return shapes


def _by_name(record: AreaRecord) -> dict[str, Shape]:
    return {shape.area.name: shape for shape in record.shapes}
