"""One step of training."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context

from tfdefect.cluster import workers
from tfdefect.cores import needs_pairs
from tfdefect.errors import DefectError
from tfdefect.pipeline.batches import Examples, batches
from tfdefect.recipe import OptimizerConfig
from tfdefect.training.optimizer import LossScale, Optimizer, assign, flatten

Batch = dict[str, tf.Tensor]
# From the model's outputs and their batch to a scalar: a mean, so that devices can be averaged.
Loss = Callable[[Any, Batch], tf.Tensor]


class _Lesson(NamedTuple):
    """What one part of a batch teaches. statistics: batch norm's new ones, as one vector."""

    loss: tf.Tensor
    gradient: tf.Tensor
    statistics: tf.Tensor


class Stepper:
    """Calling it trains `model` on the next `batch` examples and returns their loss.

    The model must have been built in the scope of `strategy`. Its input is each batch's `pixels`.
    Functional models within it count as its backbone.
    lanes: in how many parts, side by side, a device works through its share of a batch.
    forward: takes the model's place in training, if that differs from inference.
    xla: compile the network. Its loss is left out, as the number of boxes varies.
    """

    def __init__(
        self,
        model: keras.Model,
        loss: Loss,
        examples: Examples,
        *,
        batch: int,
        optimizer: OptimizerConfig,
        strategy: tf.distribute.Strategy,
        lanes: int = 1,
        xla: bool = False,
        forward: Callable[[tf.Tensor], Any] | None = None,
    ) -> None:
        self.model = model
        self._outputs = forward or (lambda pixels: model(pixels, training=True))
        self._loss = loss
        self._examples = examples
        self._strategy = strategy
        self._lanes = min(lanes, max(1, batch // 2))
        self._pool = ThreadPoolExecutor(self._lanes, initializer=_sum_out_of_place)
        self._parts = self._lanes * strategy.num_replicas_in_sync
        self.batch = max(1 + needs_pairs(), batch // self._parts) * self._parts

        self._variables = [variable.value for variable in model.trainable_variables]
        self._statistics: list[tf.Variable] = []
        self._optimizer = Optimizer(self._variables, optimizer, _rate_factors(model, optimizer))
        halved = any(layer.compute_dtype == "float16" for layer in model._flatten_layers())
        self._scale = LossScale() if halved else None
        self._forward = _traced(self._network, jit_compile=True) if xla else self._network

        self.seek(0)
        self._learn = _traced(self._lesson).get_concrete_function(self._batches.element_spec)
        self._apply = _traced(self._update)
        self._mean = _traced(lambda values: self._across(lambda: tf.identity(values)))

    @property
    def state(self) -> list[tf.Variable]:
        """All that the next step depends on, besides its examples."""
        weights = [weight.value for weight in self.model.weights]
        return [*weights, *self._optimizer.state, *(self._scale.state if self._scale else ())]

    def seek(self, step: int) -> None:
        """Go on with the examples that follow so many steps."""
        size, first = self.batch // self._parts, step * self._parts
        self._batches = iter(
            self._strategy.distribute_datasets_from_function(
                lambda at: batches(
                    self._examples, size, first + at.input_pipeline_id, at.num_input_pipelines
                )
            )
        )

    def __call__(self, learning_rate: float) -> float:
        parts = [next(self._batches) for _ in range(self._lanes)]
        try:
            lessons = list((self._pool.map if self._lanes > 1 else map)(self._learn, parts))
            return float(self._apply(lessons, tf.constant(learning_rate, tf.float32)))
        except tf.errors.ResourceExhaustedError as error:
            raise DefectError(
                f"Memory ran out with {self.batch} pictures a step. "
                f"Add --set train.batch={max(1, self.batch // 2)}, or lower model.size."
            ) from error

    def agree(self, *values: float) -> list[float]:
        """The mean of each over all machines, whose clocks and signals differ."""
        if workers() == 1:
            return list(values)
        return self._mean(np.array(values)).numpy().tolist()

    def _across(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """The mean of `work` over all devices."""
        unconverted = tf.autograph.experimental.do_not_convert(lambda *given: work(*given))
        results = self._strategy.run(unconverted, arguments)
        return tf.nest.map_structure(self._reduced, results)

    def _reduced(self, values: Any) -> tf.Tensor:
        strategy = self._strategy
        if not isinstance(strategy, tf.distribute.MirroredStrategy):
            return strategy.reduce("mean", values, None)
        # Its `reduce` would send every GPU's gradient to the host.
        mean = strategy.extended.reduce_to("mean", values, strategy.extended.worker_devices[0])
        return strategy.experimental_local_results(mean)[0]

    def _lesson(self, batch: Batch) -> _Lesson:
        return self._across(self._gradient, batch)

    def _gradient(self, batch: Batch) -> _Lesson:
        outputs, statistics = self._forward(tf.cast(batch["pixels"], tf.float32))
        loss = self._loss(outputs, batch) / self._lanes
        scaled = loss * self._scale.value if self._scale else loss
        gradients = tf.gradients(scaled, self._variables, unconnected_gradients="zero")
        return _Lesson(loss, flatten(gradients), statistics / self._lanes)

    def _network(self, pixels: tf.Tensor) -> tuple[Any, tf.Tensor]:
        """It writes no variable, so lanes cannot race."""
        with keras.StatelessScope() as scope:
            outputs = self._outputs(pixels)
        changed = [each for each in self.model.weights if scope.get_current_value(each) is not None]
        self._statistics = [variable.value for variable in changed]
        return outputs, flatten([scope.get_current_value(variable) for variable in changed])

    def _update(self, lessons: list[_Lesson], learning_rate: tf.Tensor) -> tf.Tensor:
        loss, gradient, statistics = map(tf.add_n, zip(*lessons, strict=True))
        if self._scale:
            gradient, finite = self._scale.undo(gradient)
            learning_rate *= tf.cast(finite, tf.float32)
        self._optimizer.apply(gradient, learning_rate)
        if self._statistics:
            assign(self._statistics, statistics)
        return loss


def _sum_out_of_place() -> None:
    """For this thread's graphs. In large ones, TensorFlow would sum into scratch variables that
    all calls share, and lanes would collide there. No public setting turns that off.
    """
    options = context.context().function_call_options
    config = tf.compat.v1.ConfigProto.FromString(options.config_proto_serialized)
    rewrites = config.graph_options.rewrite_options
    rewrites.memory_optimization = rewrites.NO_MEM_OPT
    options.config_proto_serialized = config


def _traced(function: Callable[..., Any], **options: Any) -> Any:
    return tf.function(function, autograph=False, **options)


def _rate_factors(model: keras.Model, config: OptimizerConfig) -> list[float]:
    nested = [each for each in model._flatten_layers(False) if type(each) is type(model)]
    backbone = {id(variable) for layer in nested for variable in layer.trainable_variables}
    return [
        (config.backbone_factor if id(variable) in backbone and variable.ndim > 1 else 1.0)
        * (config.offset_factor if variable.name.startswith("offset_") else 1.0)
        for variable in model.trainable_variables
    ]
