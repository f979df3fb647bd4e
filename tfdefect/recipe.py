"""The schema of a recipe."""

import difflib
import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SerializeAsAny,
    ValidationInfo,
    field_validator,
    model_validator,
)

Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0, lt=1)]
Side = Annotated[int, Field(ge=16, le=65536)]
_as_number = BeforeValidator(lambda value: int(value) if str(value).isdecimal() else value)
BackboneName = Literal["mobilenetv4", "mobilenetv2", "resnet18", "resnet50"]


def nearest(word: str, known: Any) -> str:
    """A sentence that suggests the closest of `known`, or lists them."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f'Did you mean "{close[0]}"?' if close else f"Choose from: {', '.join(known)}."


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f'unknown key "{key}". {nearest(str(key), cls.model_fields)}')
        return values


class DataConfig(Section):
    path: Path | None = None
    """A folder or a label file. Without it, training uses drawn pictures."""
    good: str | None = None
    """The class of flawless parts. Usual names such as `ok` and `good` are found without it."""
    group: str | None = None
    """A regular expression on file names; pictures with the same match stay in one split."""
    references: Path | None = None
    """A golden picture, or a folder with a flawless twin of each picture. Detectors only."""
    drawn: Literal["glass", "metal"] = "metal"
    """Which synthetic parts to draw when there is no `path`."""

    @field_validator("group")
    @classmethod
    def _must_compile(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"not a regular expression: {error}") from None
        return pattern


class ModelConfig(Section):
    name: str
    size: Side | tuple[Side, Side] | None = None
    """Pictures are resized to this side or [height, width]. Without it, size follows the data."""
    weights: Literal["imagenet"] | Path | None = "imagenet"
    """`imagenet` from the hub, a local timm `.safetensors` file, or null for a random start."""


class PretrainedConfig(ModelConfig):
    frozen: NonNegativeInt = 0
    """How many of the backbone's first convolutions keep their pretrained weights."""
    frozen_depthwise: bool = False
    """Whether its depthwise kernels keep theirs too, which saves a third of the time."""


class BackboneConfig(PretrainedConfig):
    """The default classifier, named after its backbone."""

    name: BackboneName
    frozen: NonNegativeInt | None = None  # type: ignore[assignment]
    """How many of the backbone's first convolutions keep their pretrained weights. Without it, 3;
    or 13 for a classifier with under 150 pictures in a typical defect class."""


class DetectorConfig(PretrainedConfig):
    """The default detector. Its `size` scales pictures to fit, and keeps their shape."""

    name: BackboneName
    width: PositiveInt = 64
    """Channels in the pyramid and the head."""
    strides: (
        tuple[Annotated[Literal[4, 8, 16], _as_number], Annotated[Literal[16, 32], _as_number]]
        | None
    ) = None
    """Of the finest and coarsest feature map. Without it, they follow the boxes' sizes."""
    crop: tuple[Side, Side] | None = None
    """[height, width] of training crops. Without it, it follows the boxes' sizes."""


class DiodeConfig(ModelConfig):
    name: Literal["mobilenetv2_diode"]
    slope: Share = 0.1
    """The Leaky ReLU's slope below zero."""
    activation: Literal["leaky_relu", "relu6"] = "leaky_relu"
    """`relu6` gives the plain MobileNetV2."""


class DssdConfig(PretrainedConfig):
    name: Literal["dssd"]
    size: Annotated[Literal[300], _as_number] = 300
    """Its priors and levels are laid out for 300×300."""
    backbone: BackboneName | Literal["resnet101", "vgg16", "alexnet"] = "resnet101"
    fixed_statistics: bool = True
    """Whether the backbone's batch norm keeps ImageNet's statistics."""
    deconvolutions: Annotated[int, Field(ge=0, le=5)] = 3
    """0 is SSD, 3 the paper's network, 5 the original DSSD."""
    ratios: Literal["kmeans", "fixed"] = "kmeans"
    """The priors' shapes: fitted to the training boxes, or SSD's."""
    width: PositiveInt = 256
    """Of the bottlenecks after the backbone."""


class AutopartsConfig(PretrainedConfig):
    name: Literal["fewshot_autoparts"]
    size: Side = 224
    """Queries and supports are resized to this square."""
    base: Path | None = None
    """A run of this recipe to fine-tune, with its backbones frozen. It fixes the network."""
    backbone: Literal["mobilenetv4", "resnet18", "resnet50"] = "resnet50"
    width: Annotated[int, Field(gt=0, multiple_of=4)] = 256
    """Channels in the pyramid and the heads."""
    equalise: bool = True
    """Whether pictures pass through automatic colour equalisation."""
    pyramid: Literal["recursive", "plain"] = "recursive"
    anchors: Literal["guided", "fixed"] = "guided"
    heads: tuple[Literal["global", "local", "patch"], ...] = ("global", "local", "patch")
    """The relation heads whose scores are summed. `[]` is a class head, without supports."""
    ways: Annotated[int, Field(ge=1, le=2)] = 1
    """Classes sought in a training episode. The second is one that the query lacks."""
    shots: PositiveInt = 5
    """Supports of each class in an episode."""
    sampled: Annotated[int, Field(ge=2)] = 128
    """Regions that the heads learn from, for each query and way."""
    regions: PositiveInt = 100
    """Regions that they judge at inference, for each class."""
    samples: PositiveInt = 2
    """Points along each side of a RoIAlign bin."""


class BearingConfig(ModelConfig):
    name: Literal["resnet_inception_bearing"]
    size: None = None
    """Its windows are 100 wide and 120 high."""
    weights: None = None
    network: Literal["resnet_inception", "resnet", "lenet5"] = "resnet_inception"
    """The paper's network, or one of its two baselines."""


class WeldConfig(PretrainedConfig):
    name: Literal["deformable_resnet_weld"]
    backbone: Literal["resnet18", "resnet50"] = "resnet50"
    deformable: bool = True
    """Whether the first convolution is deformable."""
    fusion: bool = True
    """Whether a fusion block follows each of the first three stages."""
    separable: bool = True
    """Whether a separable convolution ends the network."""


class AnomalyConfig(ModelConfig):
    """The default for good parts alone, named after its backbone."""

    name: BackboneName


MODEL_CONFIGS: dict[str, dict[str, type[ModelConfig]]] = {
    "classify": {
        **dict.fromkeys(get_args(BackboneName), BackboneConfig),
        "mobilenetv2_diode": DiodeConfig,
        "resnet_inception_bearing": BearingConfig,
        "deformable_resnet_weld": WeldConfig,
    },
    "detect": {**dict.fromkeys(get_args(BackboneName), DetectorConfig), "dssd": DssdConfig},
    "few_shot": {
        **dict.fromkeys(get_args(BackboneName), DetectorConfig),
        "fewshot_autoparts": AutopartsConfig,
    },
    "anomaly": dict.fromkeys(get_args(BackboneName), AnomalyConfig),
}


class OptimizerConfig(Section):
    name: Literal["adamw", "sgd"] = "adamw"
    learning_rate: PositiveFloat = 1e-3
    backbone_factor: NonNegativeFloat = 1.0
    """Multiplies the rate of the backbone's kernels, which have less to learn than new layers."""
    offset_factor: NonNegativeFloat = 1.0
    """Multiplies the rate of deformable convolutions' offsets."""
    momentum: Share = 0.9
    weight_decay: NonNegativeFloat = 0.0
    """On kernels: decoupled for `adamw`, added to the gradient for `sgd`."""
    l2: NonNegativeFloat = 0.0
    """Weight of the sum of squared kernel entries in the loss."""
    clip: PositiveFloat | None = None
    """The largest norm of the whole gradient."""


class ScheduleConfig(Section):
    name: Literal["cosine", "exponential", "drops"] = "cosine"
    warmup: Share = 0.0
    """The share of the run over which the rate rises from zero."""
    factor: Share = 0.1
    """What `exponential` and `drops` multiply the rate by."""
    every: PositiveInt = 10
    """Epochs between the steps of `exponential`."""
    at: tuple[Share, ...] = ()
    """The shares of the run at which `drops` lowers the rate."""


class AugmentConfig(Section):
    flip: bool = False
    """Mirror left to right and top to bottom. Turn it off where direction decides the class."""
    rotate: Annotated[float, Field(ge=0, le=180)] = 0.0
    """The largest turn, in degrees."""
    scale: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The largest change of size, as a share."""
    shift: Share = 0.0
    """The largest move, as a share of the side."""
    light: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The largest change of brightness and contrast, as a share."""
    filters: Share = 0.0
    """For classifiers: the chance of each of turning grey, shuffling the colour channels,
    sharpening and blurring."""
    whole: bool = False
    """For classifiers: only shrink, and move no further than that leaves room, so that a flaw at
    the edge stays in view."""
    blend: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """For classifiers: the largest share of a good part's picture that is mixed in. It
    fades out between 100 and 200 training pictures a defect class."""
    splice: Share = 0.0
    """For the default detector: the chance that one side of a crop comes from another picture."""
    varied: bool = False
    """Give each picture a random share of these amounts, so that many stay near the original."""
    zoom_out: Annotated[float, Field(ge=1)] = 1.0
    """For `dssd`: the picture may lie on a canvas up to this many times its size."""
    crop: bool = False
    """For `dssd`: crop at random, keeping a random least overlap with some box."""


class TrainConfig(Section):
    minutes: PositiveFloat | None = None
    """Bounds the whole command. With `epochs` or `steps` too, whichever ends first."""
    epochs: PositiveInt | None = None
    steps: PositiveInt | None = None
    """With none of these three limits, the length of training follows the number of pictures."""
    seed: NonNegativeInt = 0
    batch: PositiveInt = 16
    """Pictures a step, over all devices. Large pictures lower it to bound memory."""
    balance: Share = 0.0
    """0 draws classes as often as they occur, 1 draws them equally."""
    label_smoothing: Annotated[float, Field(ge=0, lt=1)] = 0.0
    average: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The saved weights are a running mean over about this share of the steps so far."""
    precision: Literal["float32", "bfloat16", "float16"] | None = None
    """Of convolutions in training. Without it, the fastest that the device has."""
    xla: bool = False
    """Compile the network with XLA. On a CPU that is several times slower."""
    cache_gb: NonNegativeFloat = 1.0
    """Memory for decoded pictures. Those beyond it are decoded whenever they are drawn."""
    save_seconds: NonNegativeFloat = 20.0
    """How often training saves the state from which `--resume` goes on."""
    optimizer: OptimizerConfig = OptimizerConfig()
    schedule: ScheduleConfig = ScheduleConfig()
    augment: AugmentConfig = AugmentConfig()


class DecisionConfig(Section):
    max_escape: Rate | None = None
    """The largest share of defective parts that may pass."""
    max_false_reject: Rate | None = None
    """The largest share of good parts that may be rejected."""
    confidence: Rate = 0.95
    """How sure a promised rate must be."""
    review: bool = True
    """Whether pictures unlike the training data get the verdict `review`."""

    @property
    def promises(self) -> bool:
        return bool(self.max_escape or self.max_false_reject)


class Recipe(Section):
    task: Literal["classify", "detect", "few_shot", "anomaly"]
    data: DataConfig = DataConfig()
    model: SerializeAsAny[ModelConfig]
    train: TrainConfig = TrainConfig()
    decision: DecisionConfig = DecisionConfig()

    @property
    def gives(self) -> str:
        """The task of the finished model. `few_shot` is `detect` that holds no pictures out."""
        return "detect" if self.task == "few_shot" else self.task

    @field_validator("model", mode="before")
    @classmethod
    def _by_name(cls, values: Any, info: ValidationInfo) -> Any:
        if not isinstance(values, dict) or "task" not in info.data:
            return values
        known, name = MODEL_CONFIGS[info.data["task"]], str(values.get("name"))
        if name not in known:
            raise ValueError(f'unknown name "{name}". {nearest(name, known)}')
        return known[name].model_validate(values)
