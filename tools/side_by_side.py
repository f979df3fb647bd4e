"""What the benchmarks share: the peers' environment, timed commands, and data in peers' layouts."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TOOLS = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    peak_gb: float

    @property
    def json(self) -> Any:
        return json.loads(self.output)


def timed(*command: object, check: bool = True) -> Finished:
    started = time.monotonic()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status and check:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return Finished(output, time.monotonic() - started, usage.ru_maxrss / 1e6)


def peer(script: str, *arguments: object) -> Finished:
    """Run a script of tools/peers in `.peers/`, which is made on first use, or in $PEERS."""
    environment = Path(os.environ.get("PEERS", TOOLS.parent / ".peers"))
    python = environment / "bin" / "python"
    if not python.exists():
        subprocess.run(["uv", "venv", environment], check=True)
    if not (environment / "bin" / "yolo").exists():
        requirements = TOOLS / "peers" / "requirements.txt"
        install = ["uv", "pip", "install", "--compile-bytecode", "-p", python, "-r", requirements]
        subprocess.run(install, check=True)
    # Where fresh pages are dear, as in a virtual machine, keeping them can double PyTorch's speed.
    tuning = "MALLOC_MMAP_MAX_=0", "MALLOC_TRIM_THRESHOLD_=4000000000"
    return timed("env", *tuning, python, TOOLS / "peers" / script, *arguments)


def ours(*arguments: object, check: bool = True) -> Finished:
    return timed(Path(sys.executable).with_name("tfdefect"), *arguments, check=check)


def train(recipe: str, data: Path, out: Path, *options: object) -> tuple[dict[str, Any], Finished]:
    """The metrics of a new run, on its test split."""
    finished = ours("train", recipe, "--data", data, "--out", out, *options)
    return json.loads((out / "metrics.json").read_bytes()), finished


@contextmanager
def workspace() -> Iterator[Path]:
    """Where a benchmark's runs go: into $KEEP if that is set, and otherwise away."""
    with tempfile.TemporaryDirectory() as temporary:
        yield Path(os.environ.get("KEEP", temporary))


def copy_into(folder: Path, picture: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(picture, folder / picture.name)


def row(*cells: object) -> None:
    """One line of a Markdown table, printed as soon as it is known."""
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)
