"""The README's commands and the manual's programs run, and its links lead somewhere.

The pages of other features are run by the tests of those features.
"""

import json
import re
import shlex
import shutil
import sys

import pytest

from tools.support.live import Running
from tools.support.programs import ROOT, free_port, ivt, wait_until

PAGES = [ROOT / "README.md", ROOT / "replay" / "README.md", *sorted(ROOT.glob("docs/*.md"))]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


def commands(page):
    """The words of each of our commands, by its name."""
    lines = re.findall(r"\bivt-stream (.*)", "".join(blocks(page, "sh")))
    return {line.split()[0]: shlex.split(line) for line in lines}


def ports():
    return {"IVT_BROKER_PORT": str(free_port()), "IVT_MONITOR_PORT": str(free_port())}


def succeeds(program, env):
    with Running(command=[sys.executable, "-c", program], env=env) as running:
        assert (running.wait(), running.stderr) == (0, "")


@pytest.mark.slow
def test_the_readmes_commands_without_a_tracker(tmp_path):
    """Its `pip install .` is run by the test of the Docker image."""
    words, env = commands("README.md"), ports()
    with Running(*words["demo"], env=env | {"BROWSER": "echo opened %s"}) as running:
        wait_until(lambda: "opened http://127.0.0.1" in running.stdout, "the browser")
        assert running.says("Publishing").stop() == 0
    with Running(*words["replay"], env=env) as running:
        running.says("Publishing")
        with Running(*words["listen"], env=env) as listening:
            wait_until(lambda: "fixation_end" in listening.stdout)
            assert (listening.stop(), running.stop()) == (0, 0)
    with Running(*words["classify"][:-1], tmp_path / "events.tsv") as running:
        assert running.wait() == 0 and "Fixation" in (tmp_path / "events.tsv").read_text("utf-8")


@pytest.mark.slow
def test_the_programs_run_and_leave_a_study_to_report_on(tmp_path):
    env, pages = ports(), ("README.md", "docs/areas.md", "docs/recording.md")
    demo = *commands("docs/recording.md")["demo"], "--no-monitor", "--speed", 3
    with Running(*demo, env=env, cwd=tmp_path) as running:
        running.says("Publishing")
        for page in pages:
            (program,) = blocks(page, "python")
            succeeds(program, env)
        assert running.stop() == 0
    assert ivt(*commands("README.md")["report"], cwd=tmp_path).returncode == 0
    header, row = (tmp_path / "results" / "trials.tsv").read_text("utf-8").splitlines()
    trial = dict(zip(header.split("\t"), row.split("\t"), strict=True))
    assert (trial["participant"], trial["looked"].lower()) == ("p01", "true")


def follow_recipe(number, folder, new_file, list_file, list_start, first_line=""):
    """Changes a copy of the package. With the times of its files, it need not compile anew."""
    module, line = (blocks("docs/architecture.md", kind) for kind in ("python", "text"))
    package = shutil.copytree(ROOT / "ivt_stream", folder / "ivt_stream")
    (package / new_file).write_text(module[number])
    text = (package / list_file).read_text("utf-8")
    changed = text.replace(list_start, list_start + line[number + 1])
    (package / list_file).write_text(first_line + changed, "utf-8")


@pytest.mark.slow
def test_the_recipe_for_an_output(tmp_path):
    files = "outputs/printing.py", "service/assembly.py"
    imports = "from ivt_stream.outputs.printing import MarkerPrinter\n"
    follow_recipe(0, tmp_path, *files, "        outputs = [\n", imports)
    file = ROOT / "tests" / "service" / "format_1"
    done = ivt("replay", file, "--speed", "max", "--linger", 0, env=ports(), cwd=tmp_path)
    assert done.returncode == 0 and re.fullmatch(r"(\d+ .+\n)+", done.stdout), done.stderr


@pytest.mark.slow
def test_the_recipe_for_a_dialect(tmp_path):
    files = "formats/read/dialects/my_program.py", "formats/read/dialects/__init__.py"
    follow_recipe(1, tmp_path, *files, "_MODULES = (\n")
    rows = [f"{10 * n},{480 if n < 50 else 1440},540,{'go' * (n == 5)}" for n in range(100)]
    (tmp_path / "own.csv").write_text("\n".join(["Clock,EyeX,EyeY,Note", *rows, ""]))
    screen = "--screen-px", "1920x1080", "--screen-mm", "527x296", "--distance-mm", 650
    done = ivt("classify", "own.csv", *screen, "--messages", "own.jsonl", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    found = list(map(json.loads, (tmp_path / "own.jsonl").read_text("utf-8").splitlines()))
    assert [e["x"] for e in found if e["type"] == "fixation_end"] == pytest.approx([0.25, 0.75])
    assert [e["text"] for e in found if e["type"] == "marker"] == ["go"]


@each_page
def test_commands_can_be_pasted_into_the_shells_of_windows(page):
    for line in "".join(blocks(page, "sh")).splitlines():
        assert not re.search(r"&&|^export |[>'#]|\\$", re.sub(r'"[^"]*"', "", line)), line


@each_page
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
