"""The papers' ablations at equal steps, on Keras's JAX backend. See docs/papers.md.

Usage: compare.py PAPER SET. They are quick on a GPU, and take days on two cores.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

import train
from few_shot import seen_and_unseen
from side_by_side import row

from tfdefect.data.dataset import load_dataset
from tfdefect.recipe import DataConfig
from tfdefect.recipe_files import load_recipe, parse_settings

PLAIN = "model.deformable=false model.fusion=false model.separable=false"
# Paper: steps, seeds, the figure, and each variant's recipe and settings.
PAPERS = {
    "diode": (
        1000,
        3,
        "accuracy",
        [
            "mobilenetv2_diode",
            "mobilenetv2_diode model.activation=relu6",
            "mobilenetv2_diode_stated",
        ],
    ),
    "bearing": (
        2000,
        3,
        "accuracy",
        [
            f"resnet_inception_bearing model.network={n}"
            for n in ("resnet_inception", "resnet", "lenet5")
        ],
    ),
    "weld": (
        1500,
        3,
        "macro_f1",
        [
            f"deformable_resnet_weld_small {settings}"
            for settings in (
                "",
                *PLAIN.split(),
                PLAIN,
                "model.backbone=resnet50",
                f"model.backbone=resnet50 {PLAIN}",
            )
        ],
    ),
    "dssd": (
        2500,
        1,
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
    "autoparts": (
        3000,
        1,
        None,
        [
            f"fewshot_autoparts_small {settings}"
            for settings in (
                "",
                *(f"model.heads=[{head}]" for head in ("global", "local", "patch")),
                "model.pyramid=plain",
                "model.anchors=fixed",
            )
        ],
    ),
}
TUNING_STEPS = 400


def trial(paper, variant, seed, dataset):
    (steps, _, figure, _), (name, *settings) = PAPERS[paper], variant.split()
    settings = {**parse_settings(settings), "train.seed": seed}
    if figure is None:
        return seen_and_unseen(name, settings, dataset, steps, TUNING_STEPS)
    plan = train.fit(load_recipe(name, settings), dataset, steps)
    return [train.metrics_of(plan, dataset.part("test"))[figure]]


def main(paper, data):
    dataset, (_, seeds, _, variants) = load_dataset(DataConfig(path=data)), PAPERS[paper]
    for variant in variants:
        row(
            variant,
            *(each for seed in range(seeds) for each in trial(paper, variant, seed, dataset)),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
