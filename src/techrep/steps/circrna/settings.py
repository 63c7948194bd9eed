"""The settings of the circRNA analysis. No numerical library is imported here."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from techrep.errors import InputError, first_few

CHOICES = {
    "variant": ("default", "paper"),
    "normalization": ("tmm-refined", "tmm", "none"),
    "test": ("lrt", "wald"),
    "missing": ("skip", "zero"),
}
# With under six reads, no split between two equal groups reaches an exact two-sided p-value of 0.05.
_DEFAULTS = {
    "default": {"normalization": "tmm-refined", "missing": "skip", "min_reads": 6},
    "paper": {"normalization": "tmm", "missing": "zero", "min_reads": 1},
}
MAX_PERMUTATIONS = 1000


@dataclass(frozen=True)
class GlmmSettings:
    design: str
    contrasts: tuple[str, ...]
    variant: str = "default"
    min_tools: int | None = None
    min_reads: int | None = None
    normalization: str | None = None
    library_size: str | None = None
    missing: str | None = None
    test: str = "lrt"
    shift: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    ignore_chr_prefix: bool = False
    fdr: float = 0.1
    check_calibration: bool = False
    permutations: int = 20
    seed: int = 0

    def resolved(self) -> "GlmmSettings":
        """Checked, with the variant's defaults filled in."""
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices and (value is not None or name in ("variant", "test")):
                raise InputError(f"{name} must be one of {first_few(choices)}, not {value!r}.")
        for name, least in (("min_tools", 1), ("min_reads", 1), ("permutations", 1), ("seed", 0)):
            if (value := getattr(self, name)) is not None and value < least:
                raise InputError(f"{name} must be at least {least}, not {value}.")
        if self.permutations > MAX_PERMUTATIONS:
            raise InputError(f"The limit is {MAX_PERMUTATIONS:,} permutations.")
        if not 0 < self.fdr < 1:
            raise InputError(f"fdr must be between 0 and 1, not {self.fdr}.")
        if self.library_size and self.normalization:
            raise InputError("Give --library-size or --normalization, not both.")
        if self.variant == "default" and (self.test == "wald" or self.missing == "zero"):
            raise InputError("--test wald and --missing zero need --variant paper.")
        defaults: dict = {name: value for name, value in _DEFAULTS[self.variant].items() if getattr(self, name) is None}
        if self.library_size:
            del defaults["normalization"]
        return replace(self, **defaults)
