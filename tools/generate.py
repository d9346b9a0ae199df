"""Writes the files that come from the code: `python -m tools.generate`."""

import io
import json
from pathlib import Path
from typing import get_args

import msgspec

from ivt_stream.config import Settings
from ivt_stream.config.areas import Area
from ivt_stream.config.section import NO_FLAG, choices
from ivt_stream.formats.write.slim import SlimWriter
from ivt_stream.messages.wire import AnyMessage
from ivt_stream.service.requests import KINDS
from ivt_stream.sources.simulation import simulate

ROOT = Path(__file__).parents[1]

_SETTINGS_HEAD = """# Settings

One name serves three places, and the later wins: the key `min_fixation_duration_ms` in the TOML
file given by `--config`, the variable `IVT_MIN_FIXATION_DURATION_MS`, and the flag
`--min-fixation-duration-ms`. Keys stand at the top level of the file, and may have any letter case.
An on/off flag has a `--no-` form. Names with * have no flag. [configs/](../configs) has examples.

`python -m tools.generate` writes this page from the settings model.
"""


def settings_page():
    lines = [_SETTINGS_HEAD]
    for section in Settings.__bases__:
        lines += [f"## {section.__doc__.splitlines()[0]}\n"]
        lines += ["| Name | Default | Meaning |", "|---|---|---|"]
        for name, field in section.model_fields.items():
            default = field.get_default(call_default_factory=True)
            shown = "" if default in (None, (), {}) else f"`{json.dumps(default)}`"
            options = choices(field.annotation)
            listed = ": " + ", ".join(f"`{o}`" for o in options) if len(options) > 1 else ""
            star = "*" * (field.json_schema_extra == NO_FLAG)
            lines.append(f"| `{name}`{star} | {shown} | {field.description}{listed} |")
        lines.append("")
    return "\n".join(lines)


def schemas():
    models = {model.__struct_config__.tag: model for model in get_args(AnyMessage)}
    models |= {f"control_{name}": kind.type for name, kind in KINDS.items()}
    for name, model in models.items():
        parts = msgspec.json.schema(model)["$defs"]
        for part in parts.values():
            if "description" in part:  # Python 3.13 indents docstrings in another way than 3.10.
                part["description"] = " ".join(part["description"].split())
            for field in part.get("properties", {}).values():
                # Releases of msgspec differ in where they put null.
                field.get("anyOf", []).sort(key=lambda choice: choice == {"type": "null"})
        schema = parts.pop(model.__name__)
        properties = schema["properties"]
        # These have defaults only until the publisher fills them in.
        for key in ("stream", "run_id", "sent_unix_us", "seq"):
            if key in properties and not name.startswith("control_"):
                del properties[key]["default"]
                schema["required"].append(key)
        if name in ("aois", "control_aois"):
            properties["aois"]["items"] = Area.model_json_schema()
        head = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        yield name, head | schema | ({"$defs": parts} if parts else {})


def documents():
    yield "docs/settings.md", settings_page()
    for name, schema in schemas():
        yield f"docs/schemas/{name}.json", json.dumps(schema, indent=1) + "\n"


def recordings():
    poor = {"noise_deg": 0.09, "blinks_per_minute": 30, "dropouts_per_minute": 60}
    for name, made in [
        ("viewing_120hz", simulate(20, 120, seed=101)),
        ("noisy_60hz", simulate(20, 60, seed=102, **poor)),
        ("viewing_1200hz", simulate(2.5, 1200, seed=103)),
    ]:
        writer = SlimWriter(file := io.BytesIO())
        writer.write(made.setup)
        writer.write(made.samples, made.labels)
        yield f"replay/{name}.tsv", file.getvalue().decode()


if __name__ == "__main__":
    for name, text in (*documents(), *recordings()):
        (ROOT / name).parent.mkdir(exist_ok=True)
        (ROOT / name).write_bytes(text.encode())
