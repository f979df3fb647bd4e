"""A run's last files: its figures on the test pictures, and its report."""

import json
import shlex
from pathlib import Path
from typing import Any

from tfdefect.data.samples import Dataset, Sample
from tfdefect.evaluation.report import write_report
from tfdefect.files import staged, write_atomically
from tfdefect.jobs.scoring import as_anomalies, inspect_samples, metrics_of
from tfdefect.run import METRICS_FILE, RECIPE_FILE, REPORT_FILE
from tfdefect.runtime.inspector import Inspector


def rerun(folder: Path) -> str:
    return shlex.join(["tfdefect", "train", str(folder / RECIPE_FILE)])


def write_figures(
    folder: Path,
    inspector: Inspector,
    dataset: Dataset,
    test: list[Sample],
    facts: dict[str, Any],
    command: str,
) -> None:
    """facts: the `decision` and the `training`, with its `history`, for `metrics.json`.
    command: what reproduces the run.
    """
    card = inspector.card
    samples, results = as_anomalies(test, card), inspect_samples(inspector, test)
    metrics = metrics_of(card, samples, results, "test", boxed=dataset.boxed)
    metrics |= {"synthetic": dataset.synthetic, **facts}
    text = json.dumps(metrics, indent=2, ensure_ascii=False)
    write_atomically(folder / METRICS_FILE, text.encode())
    with staged(folder / REPORT_FILE) as draft:
        write_report(
            draft,
            title=folder.resolve().name,
            metrics=metrics,
            samples=samples,
            results=results,
            good=card.good,
            problems=dataset.problems,
            history=facts["training"]["history"],
            recipe_yaml=(folder / RECIPE_FILE).read_text(encoding="utf-8"),
            command=command,
        )
