"""From a recipe to a seeded model with its traced training step."""

from collections.abc import Callable

import keras

from tfdefect.data.samples import Dataset
from tfdefect.recipe import Recipe, TrainConfig
from tfdefect.tasks import PLANNERS
from tfdefect.tasks.plan import Plan
from tfdefect.training import devices
from tfdefect.training.step import Stepper


def prepare(recipe: Recipe, dataset: Dataset) -> tuple[Plan, Stepper | None]:
    return stepper_for(lambda: PLANNERS[recipe.gives](recipe, dataset), recipe.train)


def stepper_for(planner: Callable[[], Plan], config: TrainConfig) -> tuple[Plan, Stepper | None]:
    strategy = devices.default_strategy()
    keras.utils.set_random_seed(config.seed)
    with strategy.scope():
        plan = planner()
    if plan.course is None:
        return plan, None
    with devices.training_precision(plan.model, config.precision):
        stepper = Stepper(
            plan.model,
            plan.course.loss,
            plan.course.examples,
            batch=plan.course.batch,
            optimizer=config.optimizer,
            strategy=strategy,
            lanes=devices.lanes(strategy),
            xla=config.xla,
            forward=plan.course.forward,
        )
    return plan, stepper
