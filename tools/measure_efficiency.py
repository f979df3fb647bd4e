"""The share of this CPU's float32 matrix-multiply rate that training and inference reach.

Only the operations of convolutions and matrix products count. RUN is of `classify` or `detect`.
"""

import argparse
import statistics
import timeit
from pathlib import Path

import numpy as np
from side_by_side import ours, row

from tfdefect.jobs.train import dataset_for
from tfdefect.quiet import import_tensorflow
from tfdefect.recipe_files import load_recipe

SIDE = 2048


def peak() -> float:
    square = np.random.default_rng(0).random((SIDE, SIDE), np.float32)
    return (
        2 * SIDE**3 / statistics.median(timeit.repeat(lambda: square @ square, number=1, repeat=9))
    )


def operations(function) -> int:
    """Of a concrete function of fixed shapes, without what its outputs do not need."""
    import tensorflow as tf
    from tensorflow.python.framework.ops import get_stats_for_node_def

    graph, total = function.graph, 0
    needed = tf.compat.v1.graph_util.extract_sub_graph(
        graph.as_graph_def(), [each.op.name for each in function.outputs]
    )
    for node in needed.node:
        if "Conv" in node.op or node.op == "MatMul":
            total += get_stats_for_node_def(graph, node, "flops").value or 0
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("exports", nargs="*")
    args = parser.parse_args()
    rate, file = peak(), args.run / "recipe.yaml"
    timed = {"training": ours("benchmark", file, "--json").json["training_images_per_second"]}
    for model in (args.run, *args.exports):
        timed[Path(model).name] = (
            1000 / ours("benchmark", model, "--seconds", 2, "--json").json["median_ms"]
        )

    import_tensorflow()
    from tfdefect.export.graph import InferenceGraph
    from tfdefect.jobs.preparing import prepare

    recipe = load_recipe(file)
    plan, stepper = prepare(recipe, dataset_for(recipe))
    learning = operations(stepper._learn) * stepper._lanes / stepper.batch
    one = InferenceGraph(plan.model, plan.card).function(1, plan.card.size)
    looking = operations(one.get_concrete_function())
    row("", "GFLOP a picture", "Pictures a second", f"Share of {rate / 1e9:.0f} GFLOP/s")
    for name, pictures in timed.items():
        work = learning if name == "training" else looking
        row(name, work / 1e9, round(pictures), f"{work * pictures / rate:.0%}")


if __name__ == "__main__":
    main()
