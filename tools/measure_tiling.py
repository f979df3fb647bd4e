"""What tiling changes: a bearing run, which searches, beside its export on the test pictures."""

import json
import sys

from side_by_side import ours, row, workspace

import tfdefect
from tfdefect.data.dataset import load_dataset
from tfdefect.recipe_files import load_recipe


def main(run: str) -> None:
    test = load_dataset(load_recipe(f"{run}/recipe.yaml").data).part("test")
    with workspace() as scratch:
        export = tfdefect.export_run(run, "tflite", out=scratch / "tiling.tflite")
        row("Windows", "Right class", "Defective parts that pass", "Answers unlike the run's", "s")
        answers: list[list[str]] = []
        for name, model in (("Searched", run), ("Tiled", export)):
            done = ours("predict", model, *(each.path for each in test))
            results = list(map(json.loads, done.output.splitlines()))
            answers.append([each["label"] for each in results])
            right = sum(
                label in each.classes for label, each in zip(answers[-1], test, strict=True)
            )
            pairs = zip(results, test, strict=True)
            escapes = sum(result["verdict"] == "pass" for result, each in pairs if each.box_labels)
            unlike = sum(a != b for a, b in zip(answers[0], answers[-1], strict=True))
            row(name, f"{right} of {len(test)}", escapes, unlike, round(done.seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
