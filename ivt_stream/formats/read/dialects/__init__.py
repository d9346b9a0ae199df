"""The programs whose tables are read without a column map, one in each file."""

from importlib import import_module

from ivt_stream.formats.read.dialect import Dialect

#: A table is of the first dialect that recognises it and finds gaze in it.
_MODULES = (
    "eprime_pro",
    "eprime",
    "studio3",
    "studio2",
    "psychopy_tobii_controller",
    "pygaze_legacy",
    "pygaze",
    "pro_lab",
    "titta",
    "pro_sdk",
    "slim",
)

DIALECTS: tuple[Dialect, ...] = tuple(
    import_module(f"{__name__}.{name}").DIALECT for name in _MODULES
)
