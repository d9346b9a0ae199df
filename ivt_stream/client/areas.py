"""What a client remembers about the areas: their names, and the script's own for a new run."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from ivt_stream.client.pending import Pending
from ivt_stream.errors import UserError

Tables = Iterable[Mapping[str, Any]]


def as_list(areas: Tables) -> list[Mapping[str, Any]]:
    try:
        tables = list(areas)
        if all(hasattr(table, "keys") for table in tables) and not hasattr(areas, "keys"):
            return tables
    except TypeError:
        pass
    raise UserError('give the areas as a list of dictionaries, such as [{"name": "cross", ...}]')


def name_of(table: Mapping[str, Any]) -> str:
    if "name" in table:
        return str(table["name"])
    return str(_folded(table).get("name"))


def _folded(table: Mapping[str, Any]) -> dict[str, Any]:
    """The service takes keys in any letter case."""
    return {str(key).strip().lower(): value for key, value in table.items()}


class Areas:
    def __init__(self) -> None:
        self._expected: tuple[Pending, frozenset[str] | None] | None = None
        #: The areas that the script has set for the time outside trials, as it last moved them.
        self._standing: dict[str, dict[str, Any]] | None = None
        self._in_trial_with_areas = False

    def expect(self, request: Pending, names: frozenset[str] | None) -> None:
        """Until the request is answered, these names count in place of the published ones."""
        self._expected = request, names

    def names(self, published: frozenset[str] | None) -> frozenset[str] | None:
        """None if they are not known."""
        expected = self._expected
        return expected[1] if expected and not expected[0].done() else published

    def obeyed(self, request: Pending) -> None:
        if request.name == "aois":
            self._standing = {name_of(table): table for table in _tables(request) or ()}
            self._in_trial_with_areas = False
        elif request.name == "start_trial":
            self._in_trial_with_areas = _tables(request) is not None
        elif request.name in ("end_trial", "start_session", "end_session"):
            self._in_trial_with_areas = False
        elif request.name == "update_aois" and self._standing and not self._in_trial_with_areas:
            for change in _tables(request) or ():
                self._standing.get(name_of(change), {}).update(change)

    def standing(self) -> list[dict[str, Any]] | None:
        return None if self._standing is None else list(self._standing.values())


def _tables(request: Pending) -> list[dict[str, Any]] | None:
    tables = msgspec.json.decode(request.body).get("aois")
    return None if tables is None else [_folded(table) for table in tables]
