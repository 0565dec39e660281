"""Every choice that goes into training, and the paper's experiments as sets of them."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

from polypdesk.core.errors import Refused

Architecture = Literal[
    "crp-vit", "vgg16", "vgg19", "resnet50", "densenet121", "efficientnetv2", "inceptionv3", "vit"
]
Optimiser = Literal["adam", "sgd", "rmsprop"]
Split = Literal["five-folds", "80:20"]
Ablation = Literal["none", "stage1", "stage2", "stage3", "stage4", "stages", "fc"]

# timm's name for the pretrained weights of each trunk.
WEIGHTS: dict[Architecture, str] = {
    "crp-vit": "resnet50.a1_in1k",
    "vgg16": "vgg16.tv_in1k",
    "vgg19": "vgg19.tv_in1k",
    "resnet50": "resnet50.a1_in1k",
    "densenet121": "densenet121.ra_in1k",
    "efficientnetv2": "tf_efficientnetv2_s.in1k",
    "inceptionv3": "inception_v3.tv_in1k",
    "vit": "vit_base_patch16_224.augreg2_in21k_ft_in1k",
}
PATCH = 32  # pixels of the input to one of CRP-ViT's tokens
HEAD_WIDTH = 32  # of each attention head


@dataclass(frozen=True)
class Recipe:
    """docs/network.md explains each field. A card that lacks one gets its default."""

    name: str = "default"
    architecture: Architecture = "crp-vit"
    ablation: Ablation = "none"
    frozen: bool = True
    size: int = 224
    stages: tuple[int, ...] = (1, 2, 3)
    colour: bool = True
    contrast: bool = False
    width: int = 64
    depth: int = 1
    augment: bool = False
    split: Split = "five-folds"
    probe: bool = True
    optimiser: Optimiser = "adam"
    learning_rate: float = 3e-4
    batch: int = 32
    epochs: int = 4
    patience: int | None = None

    def __post_init__(self) -> None:
        one_of = {
            "architecture": Architecture,
            "ablation": Ablation,
            "split": Split,
            "optimiser": Optimiser,
        }
        for field, choices in one_of.items():
            if getattr(self, field) not in get_args(choices):
                raise Refused(f"The {field} must be one of {', '.join(get_args(choices))}.")
        within = {
            "size": range(3 * PATCH, 1025, PATCH),
            "width": range(HEAD_WIDTH, 1025, HEAD_WIDTH),
            "depth": range(1, 13),
            "batch": range(2, 1025),
            "epochs": range(1, 1001),
        }
        for field, span in within.items():
            if getattr(self, field) not in span:
                multiple = f", and a multiple of {span.step}" if span.step > 1 else ""
                raise Refused(f"The {field} must be from {span[0]} to {span[-1]}{multiple}.")
        if not self.stages or list(self.stages) != sorted({1, 2, 3, 4} & set(self.stages)):
            raise Refused("The stages must be some of 1, 2, 3 and 4, in that order.")
        if not 0 < self.learning_rate <= 1:
            raise Refused("The learning rate must be above 0 and at most 1.")
        if self.patience is not None and self.patience < 1:
            raise Refused("The patience must be at least one epoch.")
        if self.ablation != "none" and self.architecture != "crp-vit":
            raise Refused("Only CRP-ViT has ablations.")
        if any(stage > self.stages[-1] for stage in self.ablated_stages):
            raise Refused("That ablation changes a stage that this recipe does not use.")

    @property
    def ablated_stages(self) -> tuple[int, ...]:
        if self.ablation == "stages":
            return (1, 2, 3, 4)
        return (int(self.ablation[-1]),) if self.ablation.startswith("stage") else ()


DEFAULT = Recipe(contrast=True)
PAPER = Recipe(
    name="paper",
    frozen=False,
    size=512,
    stages=(4,),
    colour=False,
    width=384,
    depth=4,
    augment=True,
    split="80:20",
    probe=False,
    learning_rate=1e-4,
    batch=16,
    epochs=50,
    patience=5,
)
_PAPER_FROZEN = Recipe(stages=PAPER.stages, colour=False, probe=False, learning_rate=1e-3, epochs=8)


def experiments(*, frozen: bool) -> dict[str, Recipe]:
    """The paper's network, then its baselines, other optimisers and ablations, by name.

    Frozen, they take the default recipe's size and head, which a CPU can afford.
    """
    base = _PAPER_FROZEN if frozen else PAPER
    recipes = {name: replace(base, architecture=name) for name in get_args(Architecture)}
    recipes |= {name: replace(base, optimiser=name) for name in get_args(Optimiser)[1:]}
    recipes |= {f"ablate-{name}": replace(base, ablation=name) for name in get_args(Ablation)[1:]}
    prefix = "frozen" if frozen else "paper"
    named = [replace(recipe, name=f"{prefix}-{name}") for name, recipe in recipes.items()]
    return {recipe.name: recipe for recipe in named}


RECIPES = (
    {"default": DEFAULT, "paper": PAPER} | experiments(frozen=True) | experiments(frozen=False)
)
