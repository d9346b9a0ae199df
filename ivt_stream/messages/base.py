"""The fields that all published messages share."""

from msgspec import Struct

SCHEMA_VERSION = 1


class Message(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="type"):
    """The publisher fills these fields in. A field that holds its default is left out of the
    JSON, so subclasses give no default to a field that subscribers rely on."""

    stream: str = ""
    run_id: str = ""
    sent_unix_us: int = 0

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class Event(Message, frozen=True, kw_only=True):
    """Published on `events/<type>`. `seq` counts from 0 without holes within a run, and
    `decided_us` is the time of the newest sample when the event was decided."""

    decided_us: int
    seq: int = -1
