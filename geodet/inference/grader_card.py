"""A grader's card: its two networks, and the weights by which all the evidence on a building is combined."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, PositiveFloat

from geodet.config import Settings
from geodet.inference.card import ModelCard
from geodet.inference.signature import Input, Signature
from geodet.nets.spec import DESCRIPTOR, MASK_STRIDE, ChipSpec

if TYPE_CHECKING:
    from torch import nn

Share = Annotated[float, Field(ge=0, le=1)]
GLANCE = "glance"
CLOSE = "close"
OUTPUTS = ("descriptor", "outline", "fit", "embedding", "presence", "logits")


class ClassWeights(Settings):
    """A class's logit is its bias plus the weighted sum of the terms of `grade.evidence.class_terms`."""

    glance: float = 0.5
    close: float = 0.5
    box: float = 0
    neighbours: float = 0
    bias: dict[str, float] = Field(default_factory=dict)


class ExistenceWeights(Settings):
    """The same for the logit of a detected box being a building, with `grade.evidence.existence_terms`."""

    box: float = 1
    presence: float = 0
    fit: float = 0
    agreement: float = 0
    size: float = 0
    bias: float = 0
    threshold: Share = 0.3
    """By default, a box is reported if it is this likely to be a building."""


class Weighing(Settings):
    """Fitted on held-out labels, through the path that runs take."""

    coarse: ClassWeights = ClassWeights()
    fine: ClassWeights = ClassWeights()
    after: ExistenceWeights = ExistenceWeights()
    before: ExistenceWeights = ExistenceWeights()
    """For a box in the after imagery, and for one in the before imagery."""
    usual: dict[str, PositiveFloat] = Field(default_factory=dict)
    """Each class's usual share, from which a building's neighbours are measured. Without it, they are equal."""
    favour: dict[str, PositiveFloat] = Field(default_factory=dict)
    """The class given is the one whose probability, times this, is highest. A class without one has 1."""
    fine_favour: dict[str, PositiveFloat] = Field(default_factory=dict)
    """Takes its place in fine imagery, if given."""
    least_presence: Share = 0.1
    """A footprint that is less likely to hold a building or a ruin, and has no box, is `not_detected`."""


class GradeAccuracy(Settings):
    """On the known buildings of one labelled set. One without a grade is a miss."""

    mean_F1: float
    per_class: dict[str, float]
    ungraded: float


class GraderCard(ModelCard):
    GRAPH_FIELDS = ModelCard.GRAPH_FIELDS | {GLANCE, CLOSE}

    kind: Literal["grader"] = "grader"
    glance: ChipSpec
    """The network that sees every building."""
    close: ChipSpec
    """The one that sees only the doubtful ones, and all in fine imagery."""
    doubt: Share = 0.5
    """A building is doubtful if the glance gives more than this to classes other than its first."""
    fine_m: PositiveFloat = 0.25
    """Imagery with smaller pixels is fine."""
    candidate_score: Share = 0.15
    """The lowest score of a detector's box that is looked at."""
    weighing: Weighing = Weighing()
    accuracy: dict[str, GradeAccuracy] = Field(default_factory=dict)

    @property
    def networks(self) -> dict[str, ChipSpec]:
        return {GLANCE: self.glance, CLOSE: self.close}

    def signatures(self) -> dict[str, Signature]:
        return {name: Signature(_inputs(spec), OUTPUTS, name) for name, spec in self.networks.items()}

    def build(self) -> "nn.Module":
        from torch import nn

        from geodet.nets.chip_network import ChipNetwork

        return nn.ModuleDict({name: ChipNetwork(spec, len(self.classes)) for name, spec in self.networks.items()})

    def check(self, where: object) -> None:
        super().check(where)
        weighing = self.weighing
        tables = {"usual": weighing.usual, "favour": weighing.favour, "fine_favour": weighing.fine_favour}
        tables |= {"coarse.bias": weighing.coarse.bias, "fine.bias": weighing.fine.bias}
        for key, table in tables.items():
            if table:
                self._check_covers_classes(f"weighing.{key}", table, where)


def _inputs(spec: ChipSpec) -> dict[str, Input]:
    cells = spec.side // MASK_STRIDE
    return {
        "pixels": Input("uint8", (spec.side, spec.side, 3)),
        "prompt": Input("uint8", (cells, cells)),
        "before": Input("float32", (DESCRIPTOR,)),
    }
