"""A command's parser, with flags made from the settings model."""

import argparse
from collections.abc import Container, Iterable
from pathlib import Path
from typing import NoReturn

from ivt_stream.config import Settings
from ivt_stream.config.load import flag, load_settings
from ivt_stream.config.section import NO_FLAG, Section, choices


class CommandParser(argparse.ArgumentParser):
    def __init__(self, name: str, summary: str) -> None:
        super().__init__(
            prog=f"ivt-stream {name}",
            usage="%(prog)s [options]",
            description=summary,
            allow_abbrev=False,
        )

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"ivt-stream: {message}. See {self.prog} --help\n")

    def add_settings(self, sections: Iterable[type[Section]], without: Container[str] = ()) -> None:
        for action in self._get_positional_actions():
            self.usage = f"{self.usage} {action.metavar or action.dest.upper()}"
        self.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of settings")
        for section in sections:
            group = self.add_argument_group((section.__doc__ or "").splitlines()[0])
            for name, field in section.model_fields.items():
                if field.json_schema_extra == NO_FLAG or name in without:
                    continue
                text = (field.description or "").replace("%", "%%")
                if field.annotation is bool:
                    group.add_argument(
                        flag(name),
                        action=argparse.BooleanOptionalAction,
                        default=argparse.SUPPRESS,
                        help=f"{text} ({'on' if field.default else 'off'})",
                    )
                    continue
                if len(options := choices(field.annotation)) > 1:
                    text += ": " + ", ".join(map(str, options))
                if field.default is not None:
                    text += f" ({field.default})"
                group.add_argument(flag(name), default=argparse.SUPPRESS, metavar="X", help=text)

    def settings(self, args: argparse.Namespace) -> Settings:
        given = {key: value for key, value in vars(args).items() if key in Settings.model_fields}
        return load_settings(args.config, given)
