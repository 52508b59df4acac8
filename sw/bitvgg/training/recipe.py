"""Everything that decides the outcome of a training run, apart from the data. docs/training.md explains."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import tomli
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from bitvgg_golden import BitvggError

from ..shipped import shipped_folder
from .recipe_mistakes import first_mistake

DropoutKind = Literal["cfar", "median", "standard", "dropconnect", "none"]
NormalizationKind = Literal["batch", "whiten", "adaptive", "none"]
PoolKind = Literal["max", "global", "none"]
Bits = Literal[1, 2, 4, 8]
WeightBits = Annotated[int, Field(ge=1, le=8)]
Count = Annotated[int, Field(ge=1)]
Probability = Annotated[float, Field(gt=0, le=1)]
Share = Annotated[float, Field(ge=0, lt=1)]
Rate = Annotated[float, Field(ge=0, le=10)]
Setting = TypeVar("Setting")

MAX_RECIPE_BYTES = 2**16
# The first release of their table had none of these. See `Recipe.stored`.
LATER_SETTINGS = {
    "network": ("weight_bits", "strides", "pools", "shortcuts"),
    "detector": ("edge_filters", "hard_share", "quarter_turns", "processes", "large_box_weight"),
}
EDGE_FILTERS = 32
STAGE_TABLES = ("dropout", "augmentation", "training", "detector")
PRESET_FOLDER = Path(__file__).parent / "presets"


def _lowered(value: Any) -> Any:
    if isinstance(value, list):
        return [item.lower() if isinstance(item, str) else item for item in value]
    return value.lower() if isinstance(value, str) else value


def _each(setting: Setting | tuple[Setting, ...], count: int) -> tuple[Setting, ...]:
    return setting if isinstance(setting, tuple) else (setting,) * count


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _ignore_letter_case(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        lowered = {key.lower(): _lowered(value) for key, value in table.items()}
        if len(lowered) < len(table):
            raise ValueError(f"{Counter(map(str.lower, table)).most_common(1)[0][0]} is given twice")
        return lowered

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_not_one(cls, value: Any, info: ValidationInfo) -> Any:
        items = value if isinstance(value, list) else [value]
        if (
            any(isinstance(item, bool) for item in items)
            and cls.model_fields[str(info.field_name)].annotation is not bool
        ):
            raise PydanticCustomError("flag", "only a switch is true or false")
        return value


class Network(_Table):
    groups: tuple[Annotated[tuple[Count, ...], Field(min_length=1)], ...] = Field(
        default=((32, 32), (64, 64), (128, 128, 128), (128, 128, 128), (128, 128, 128)),
        description="a list of lists of channel counts, such as [[32, 32], [64]]",
    )
    dense: tuple[Count, ...] = (256, 256)
    bits: Bits | tuple[Bits, ...] = 2
    weights: Literal["binary", "float"] = "binary"
    normalization: NormalizationKind = "batch"
    input_size: tuple[Count, Count] | None = Field(
        default=None, description="a whole number of pixels, such as 32, or [height, width]"
    )
    weight_bits: WeightBits | tuple[WeightBits, ...] = 1
    strides: Count | tuple[Count, ...] = 1
    pools: PoolKind | tuple[PoolKind, ...] = "max"
    shortcuts: bool = False

    @property
    def hidden_layers(self) -> int:
        return sum(map(len, self.groups)) + len(self.dense)

    @property
    def bits_by_layer(self) -> tuple[int, ...]:
        return _each(self.bits, self.hidden_layers)

    @property
    def weight_bits_by_layer(self) -> tuple[int | None, ...]:
        return _each(None if self.weights == "float" else self.weight_bits, self.hidden_layers + 1)

    @property
    def strides_by_group(self) -> tuple[int, ...]:
        return _each(self.strides, len(self.groups))

    @property
    def pools_by_group(self) -> tuple[PoolKind, ...]:
        return _each(self.pools, len(self.groups))

    @field_validator("input_size", mode="before")
    @classmethod
    def _square(cls, size: Any) -> Any:
        return (size, size) if type(size) in (int, float) else size

    @model_validator(mode="after")
    def _an_entry_for_each(self) -> Network:
        for name, count, things in (
            ("bits", self.hidden_layers, "hidden layers"),
            ("weight_bits", self.hidden_layers + 1, "layers, with that of the scores"),
            ("strides", len(self.groups), "groups"),
            ("pools", len(self.groups), "groups"),
        ):
            if (given := len(_each(getattr(self, name), count))) != count:
                raise ValueError(f"{name} has {given} entries for {count} {things}")
        if self.weights == "float" and self.weight_bits != 1:
            raise ValueError("float weights have no weight_bits")
        return self


class Dropout(_Table):
    kind: DropoutKind = "cfar"
    first_layer: Count | None = None
    keep: Probability = 0.9
    dense_keep: Probability = 0.9
    alpha: Share = 0.1
    gamma: Probability | None = None
    rescale: Literal["node", "share"] = "share"


class Augmentation(_Table):
    flip: bool = False
    shift: Annotated[int, Field(ge=0, le=256)] = 0
    rotate: Annotated[float, Field(ge=0, le=180)] = 0.0
    zoom: Share = 0.0
    contrast: Share = 0.0
    invert: bool = False


class Training(_Table):
    epochs: Count = 10
    batch_size: Annotated[int, Field(ge=2)] = 125
    weight_rate: Rate = 0.04
    weight_decay: Share = 0.01
    weight_decay_epochs: Count | None = None
    normalization_rate: Rate = 0.005
    label_smoothing: Share = 0.1
    validation_share: Share = 0.05
    limit: Count | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    precision: Literal["auto", "int8", "bfloat16", "float32"] = "auto"


class DetectorSettings(_Table):
    views: Annotated[int, Field(ge=2)] = 1000
    mosaic: Annotated[float, Field(ge=0, le=1)] = 0.75
    colour: Share = 0.3
    large_bias: Annotated[float, Field(ge=0, le=4)] = 0
    large_box_weight: Annotated[float, Field(ge=0, le=2)] = 0
    edge_filters: bool = False
    hard_share: Annotated[float, Field(ge=0, le=1)] = 0
    quarter_turns: bool = False
    processes: Annotated[int, Field(ge=1, le=64)] = 1


class Stage(_Table):
    dropout: Dropout = Dropout()
    augmentation: Augmentation = Augmentation()
    training: Training = Training()
    detector: DetectorSettings | None = None


class Recipe(_Table):
    version: Literal[1] = 1
    network: Network = Network()
    dropout: Dropout = Dropout()
    augmentation: Augmentation = Augmentation()
    training: Training = Training()
    detector: DetectorSettings | None = None
    stages: tuple[Stage, ...] = Field(default=(), description="tables under the heading [[stages]]")

    @field_validator("stages")
    @classmethod
    def _filled_in(cls, stages: tuple[Stage, ...], info: ValidationInfo) -> tuple[Stage, ...]:
        """A stage takes what it does not set from the tables at the top."""

        def filled(stage: Stage, name: str) -> Any:
            top, own = info.data[name], getattr(stage, name)
            if own and not top:
                raise ValueError(f"a stage sets {name}, but the recipe has no [{name}]")
            return top.model_copy(update=own.model_dump(exclude_unset=True)) if own else top

        tables = [name for name in STAGE_TABLES if name in info.data]
        return tuple(Stage(**{name: filled(stage, name) for name in tables}) for stage in stages)

    @model_validator(mode="after")
    def _stages_fit(self) -> Recipe:
        for stage in self.by_stage():
            first, hidden = stage.dropout.first_layer, self.network.hidden_layers
            # A recipe that names no layers may be for a model's.
            names_layers = (self.network.groups, self.network.dense) != (Network().groups, Network().dense)
            if first is not None and first > hidden and names_layers:
                raise ValueError(f"dropout.first_layer is {first}, but there are {hidden} hidden layers")
            for name in ("limit", "validation_share"):
                if getattr(stage.training, name) != getattr(self.training, name):
                    raise ValueError(f"all stages share their images; set {name} under [training]")
            if stage.detector and self.detector and stage.detector.edge_filters != self.detector.edge_filters:
                raise ValueError("all stages share their first layer; set edge_filters under [detector]")
        return self

    @model_validator(mode="after")
    def _detector_fits(self) -> Recipe:
        if not self.detector:
            return self
        network, stride = self.network, math.prod(self.network.strides_by_group)
        for holds, need in (
            (len(network.groups) > 1, "at least two network.groups"),
            (set(network.pools_by_group) == {"none"}, 'network.pools = "none"; use strides'),
            (network.weights == "binary", 'network.weights = "binary"'),
            (
                network.input_size
                and all(side % stride == 0 and side <= 1024 for side in network.input_size),
                f"a network.input_size of multiples of {stride}, the strides' product, up to 1024",
            ),
            (
                not any(one.augmentation.shift for one in self.by_stage()),
                "no augmentation.shift: its views move",
            ),
            (
                all(
                    min(one.training.batch_size, one.detector.views) >= 2 * one.detector.processes
                    for one in self.by_stage()
                    if one.detector
                ),
                "two views in a batch for each of its detector.processes",
            ),
            (
                not self.detector.edge_filters
                or (network.groups[0][0] == EDGE_FILTERS and network.weight_bits_by_layer[0] != 1),
                f"a first layer of {EDGE_FILTERS} channels and 2 or more weight_bits, for its edge_filters",
            ),
        ):
            if not holds:
                raise ValueError(f"a detector needs {need}")
        return self

    def by_stage(self) -> list[Recipe]:
        """A recipe without stages for each stage."""
        return [self.model_copy(update={**dict(stage), "stages": ()}) for stage in self.stages] or [self]

    def changed(self, **tables: Mapping[str, Any]) -> Recipe:
        """A checked copy with some settings replaced in every stage: `changed(training={"epochs": 3})`."""
        settings = self.model_dump()
        for name, table in tables.items():
            for owner in (settings, *settings["stages"]):
                owner.get(name, {}).update(table)
        return _checked(settings, "recipe")

    def stored(self) -> dict[str, Any]:
        """One stage as checkpoints and trials name it.

        A later setting is left out while it has its default, so that older files keep their names.
        """
        unused: dict[str, Any] = {
            name: {key for key in later if getattr(table, key) == getattr(type(table)(), key)}
            for name, later in LATER_SETTINGS.items()
            if (table := getattr(self, name))
        }
        tables = self.model_dump(mode="json", exclude={**unused, "stages": True})
        return {name: table for name, table in tables.items() if table is not None}


def preset_paths() -> dict[str, Path]:
    """The presets, and the recipes of the shipped models."""
    return {
        path.stem: path
        for folder in (PRESET_FOLDER, shipped_folder())
        for path in sorted(folder.glob("*.toml"))
    }


def load_recipe(source: str | Path) -> Recipe:
    """Read a TOML file, or a preset by name."""
    path = Path(source) if Path(source).is_file() else preset_paths().get(str(source).lower())
    if path is None:
        raise BitvggError(f"{source} is neither a file nor a preset ({', '.join(preset_paths())})")
    if path.stat().st_size > MAX_RECIPE_BYTES:
        raise BitvggError(f"{path} passes the limit of 64 KiB for a recipe")
    try:
        settings = tomli.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise BitvggError(f"{path} is not UTF-8 text") from error
    except (tomli.TOMLDecodeError, RecursionError) as error:
        raise BitvggError(f"{path} is not valid TOML: {error}") from error
    if not settings:
        raise BitvggError(f"{path} holds no settings")
    return _checked(settings, path)


def _checked(settings: dict[str, Any], source: object) -> Recipe:
    try:
        return Recipe.model_validate(settings)
    except ValidationError as error:
        raise BitvggError(f"{source}: {first_mistake(error, Recipe, settings)}") from error
