import pytest

from ivt_stream.cli.main import COMMANDS, main
from ivt_stream.config.load import load_settings
from ivt_stream.errors import UserError
from tools.support.programs import ROOT

CLEAN = 'threshold = 42.5\neye = "left"\nscreen_px = "1920x1080"\n'


def loaded(tmp_path, text, **flags):
    (path := tmp_path / "lab.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_settings(path, flags)


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("IVT_THRESHOLD", "50")
    monkeypatch.setenv("IVT_EYE", "right")
    settings = loaded(tmp_path, CLEAN, threshold="60,5")
    assert (settings.threshold, settings.eye, settings.screen_px) == (60.5, "right", (1920, 1080))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.upper(),
        CLEAN.replace("screen_px", "Screen-Px").replace("x1080", " × 1080"),
        CLEAN.replace("42.5", '"42,5"'),
        "# Our lab\n\n" + CLEAN,
    ],
)
def test_a_file_saved_another_way_gives_the_same(tmp_path, text):
    assert loaded(tmp_path, text) == loaded(tmp_path, CLEAN)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("treshold = 30", "unknown setting .did you mean threshold"),
        ("[filter]\nthreshold = 30", "without a .filter. line"),
        ("threshold = -1", "threshold in .*greater than"),
        ("threshold\xa0= 30", "no-break space"),
        ("[[aois]]\nname = 'a'", r"aois\[0\]\[shape\] in "),
        ("threshold = true", "needs a number"),
        ("threshold = 42,5", "decimal point"),
        ('threshold = "1,000"', "decimals or thousands"),
        ("Our lab\n" + CLEAN, "start a title or a comment with #"),
        ('record = "C:\\users"', "single quotes"),
        ("eye = 'left'\nEye = 'right'", "twice"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        pytest.param("#" * 2**21, "larger than 1 MiB", id="too large"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        loaded(tmp_path, text)


def test_no_message_shows_a_password(tmp_path):
    for text in ("broker_password = hunter2", 'broker_password = ["hunter2"]'):
        with pytest.raises(UserError) as refusal:
            loaded(tmp_path, text)
        assert "hunter2" not in str(refusal.value)
    assert "hunter2" not in repr(loaded(tmp_path, 'broker_password = "hunter2"'))


def test_the_shipped_configs_load():
    assert [load_settings(path, {}).screen_px for path in ROOT.glob("configs/*.toml")] == [
        (1920, 1080)
    ] * 2


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    assert COMMANDS[name] in capsys.readouterr().out
