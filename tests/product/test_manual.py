"""The manual's examples, as typed. Only training is cut short, and installing is left to CI."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import yaml
from parts import class_folders, save, with_pits, yolo_set
from test_serving import stand_in

import tfdefect
from tfdefect.cli import main
from tfdefect.recipe_files import load_recipe

REPOSITORY = Path(__file__).parents[2]
PAGES = {path.stem: path for path in [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")]}
SHORT = {"train.steps": 20}
PRELUDE = """set -eo pipefail
tfdefect() { case $1 in
  train) command tfdefect "$@" --set train.steps=20 ;;
  fetch) echo "$PWD/parts" ;;
  *) command tfdefect "$@" ;;
esac }
uv() { [ "$2" = pytest ] || "${@:2}"; }
pip() { :; }
"""


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", PAGES[page].read_text("utf-8"), re.S | re.M)
    return [(kind, text) for kind, text in found if kind in languages]


def everywhere(language):
    return [text for page in PAGES for _, text in blocks(page, language)]


def parse(arguments):
    main.commands[arguments[0]].make_context(arguments[0], arguments[1:])


def test_every_command_has_known_options():
    typed = re.findall(r"^(?:uv run )?tfdefect (.*)", "".join(everywhere("sh")), re.M)
    assert len(typed) > 20
    for line in typed:
        parse(shlex.split(line, comments=True))


def test_every_recipe_and_job_in_yaml_is_valid(tmp_path):
    for text in everywhere("yaml"):
        tree = yaml.safe_load(text)
        if tree.get("kind") == "TFJob":
            [container] = tree["spec"]["tfReplicaSpecs"]["Worker"]["template"]["spec"]["containers"]
            parse(container["command"][1:])
        elif "services" not in tree:
            (tmp_path / "my.yaml").write_text(text if "task" in tree else f"task: classify\n{text}")
            assert load_recipe(tmp_path / "my.yaml", gpu=True) and load_recipe(tmp_path / "my.yaml")


def test_every_link_leads_to_a_file_and_heading():
    for page in PAGES.values():
        for file, heading in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                assert heading in [
                    re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles
                ]


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """A folder with the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    class_folders(tmp_path / "parts", ["good", "spot"], each=40)
    for name in ("folder", "camera"):
        shutil.copytree("parts/spot", name)
    rng = np.random.default_rng(1)
    for name, grain in (("other_parts", 7), ("many", 5)):
        class_folders(tmp_path / name, ["good", "spot"], grain=grain, each=800 if grain == 5 else 5)
    for name, label in (("five_boxed", "dent"), ("base_classes", "pit"), ("new_classes", "dent")):
        pictures = [with_pits(rng, (64, 64), [rng.integers(0, 48, 2)]) for _ in range(5)]
        yolo_set(tmp_path / name, pictures, [label])
    for name in ("a.png", "part.jpg"):
        save(tmp_path / name, pictures[0][0])
    Path("my.yaml").write_text("task: classify\ndata: {path: parts}")
    return tmp_path


def shell(text):
    lines = text.replace("|\n", "| ").splitlines()
    watching = [line for line in lines if "--watch" in line]
    script = PRELUDE + "\n".join(line for line in lines if line not in watching)
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, f"{text}\n{done.stderr[-2000:]}"
    for line in watching:
        with subprocess.Popen(shlex.split(line), stdout=subprocess.PIPE) as process:
            assert json.loads(process.stdout.readline())["verdict"] != "error"
            process.send_signal(signal.SIGINT)
    return done.stdout


def prepared(page):
    """The runs that a page takes for granted, and the names that its Python does."""
    if page == "few_shot":
        tfdefect.train("few_shot", "base_classes", out="RUN", settings=SHORT)
    if page not in ("decisions", "deploy"):
        return {}
    run = tfdefect.train("classify", "many", out="RUN", settings={"train.steps": 100})
    Path("MODEL").symlink_to("RUN")
    for name in ("parts.tflite", "model.tflite"):
        tfdefect.export_run(run, "tflite", out=name)
    frame = np.full((*tfdefect.load(run).card.size, 1), 120, np.uint8)
    np.save("frame.npy", frame)
    return {"run": run, "frame": frame, "twin": None}


@pytest.mark.long
@pytest.mark.parametrize("page", sorted(page for page in PAGES if blocks(page, "sh", "python")))
def test_a_pages_examples_run_in_order(page, desk):
    names = {"tfdefect": tfdefect, **prepared(page)}
    for kind, text in blocks(page, "sh", "python"):
        if kind == "python":
            exec(text.replace("minutes=3", "minutes=0.3"), names)
            continue
        with ExitStack() as stack:
            if text.startswith("docker run"):
                port = stack.enter_context(stand_in(desk / "models" / "parts"))
                text = text.partition("\n")[2].replace("localhost:8501", f"127.0.0.1:{port}")
                assert '"predictions"' in shell(text)
            else:
                shell(text)
