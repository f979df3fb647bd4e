"""A paper's baselines and ablations at equal steps, without review. See docs/papers.md."""

import argparse
from pathlib import Path

from side_by_side import ours, row, train, workspace

PLAIN = "model.deformable=false model.fusion=false model.separable=false"
# The figure, and each variant as its recipe followed by its settings.
PAPERS = {
    "diode": (
        "accuracy",
        [
            "mobilenetv2_diode",
            "mobilenetv2_diode model.activation=relu6",
            "mobilenetv2_diode_stated",
        ],
    ),
    "bearing": (
        "accuracy",
        [
            f"resnet_inception_bearing model.network={n}"
            for n in ("resnet_inception", "resnet", "lenet5")
        ],
    ),
    "weld": (
        "macro_f1",
        [f"deformable_resnet_weld_small {each}" for each in ("", *PLAIN.split(), PLAIN)],
    ),
    "dssd": (
        "map50",
        [
            *(
                f"dssd_material_small model.deconvolutions={modules} model.ratios={ratios}"
                for modules in (0, 3, 5)
                for ratios in ("fixed", "kmeans")
            ),
            "faster_rcnn_small",
            "detect",
        ],
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paper", choices=PAPERS)
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--set", action="append", default=[], help="for every variant")
    parser.add_argument("--only", type=int, nargs="*", help="variants, counted from 0")
    args = parser.parse_args()
    figure, variants = PAPERS[args.paper]
    common = f"train.steps={args.steps}", "decision.review=false", *args.set

    row("Variant", figure, "Training, s", "ms a picture")
    with workspace() as scratch:
        for number in args.only or range(len(variants)):
            (recipe, *settings), out = variants[number].split(), scratch / f"{args.paper}-{number}"
            options = [f"--set={each}" for each in (*settings, *common)]
            metrics, _ = train(recipe, args.data, out, *options)
            latency = ours("benchmark", out, "--seconds", 1, "--json").json["median_ms"]
            seconds = round(metrics["training"]["seconds"])
            row(variants[number], metrics[figure], seconds, f"{latency:.1f}")


if __name__ == "__main__":
    main()
