"""What can be said of a border and of a cluster."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    """On a border, from the weakest to the strongest."""

    NOISE = "noise"
    GRADIENT = "gradient"
    UNCLEAR = "unclear"
    GAP = "gap"

    @property
    def rank(self) -> int:
        return list(Verdict).index(self)


class Kind(StrEnum):
    """Of a cluster's verdict."""

    ROBUST = "robust"
    WEAK = "weak"
    NOT_DISTINCT = "not distinct"
    CONTINUOUS = "continuous"
    HOLDS_POPULATIONS = "holds populations"
    MIXED = "mixed"
    TOO_LITTLE = "too little to judge"
    NO_STRUCTURE = "no structure"
    COUNTS_NEEDED = "counts needed"


KIND_BY_WEAKEST_BORDER = {
    Verdict.NOISE: Kind.NOT_DISTINCT,
    Verdict.GRADIENT: Kind.CONTINUOUS,
    Verdict.UNCLEAR: Kind.WEAK,
    Verdict.GAP: Kind.ROBUST,
}
_WORDING = {
    Kind.NOT_DISTINCT: "not distinct from {neighbour}",
    Kind.CONTINUOUS: "continuous with {neighbour}",
    Kind.HOLDS_POPULATIONS: "holds {n_populations} populations",
}


@dataclass(frozen=True)
class ClusterVerdict:
    kind: Kind
    neighbour: str = ""
    n_populations: int = 1

    def __str__(self) -> str:
        return _WORDING.get(self.kind, str(self.kind)).format(
            neighbour=self.neighbour, n_populations=self.n_populations
        )
