"""The options of `cargo xtask quality`, whose help explains them."""

from dataclasses import dataclass
from pathlib import Path

from feeds import Subject

ROOT = Path(__file__).parents[2]
SAMPLE = "digits"
INT8_MODELS = ["resnet18", "resnet50", "minilm", "distilbert", "dinov2", "ppocr-det"]


@dataclass(frozen=True)
class Options:
    qcalib: str
    zoo: str
    cache: str
    models: list[str]
    seeds: list[int]
    checks: int
    methods: list[str]
    only: str | None
    peer: str
    extra: list[str]

    def subject(self, name: str, seed: int = 0) -> Subject:
        if name == SAMPLE:
            return Subject.in_folder(ROOT / "samples" / SAMPLE)
        # The sample needs none of the zoo's packages.
        import zoo

        return zoo.prepare(Path(self.zoo), name, seed, self.checks)
