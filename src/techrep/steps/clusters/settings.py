"""Settings of the robustness analysis. The command line is built on them, so nothing numerical is imported."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, TypeVar

from techrep.clustering.parameters import BackSpinParameters, RaceId2Parameters, Sc3Parameters
from techrep.errors import InputError, first_few

NOISES = ("calibrated", "bearscc", "genes")
UNITS = ("umi", "reads")
METHODS = ("leiden", "kmeans", "hierarchical", "raceid2", "backspin", "sc3")
NORMALISATIONS = ("library", "adjusted-cpm")
LINKAGES = ("average", "complete")
CHOICES = ("distinct", "score")
DEFAULT_REPLICATES = 100
MAX_REPLICATES = 10_000
MAX_RESOLUTIONS = 50

Settings = TypeVar("Settings", "FitSettings", "ClusterSettings", "AggregateSettings")


@dataclass(frozen=True)
class FitSettings:
    noise: str = "calibrated"
    units: str | None = None
    capture_rate: float | None = None
    spike_column: str | None = None
    batch: str | None = None
    sd_inflate: float = 0.0
    dropout_inflate: float = 1.0
    min_counts: int | None = None
    min_genes: int = 0
    max_mito: float | None = None
    keep: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _one_of("noise", self.noise, NOISES)
        _one_of("units", self.units or UNITS[0], UNITS)
        _within("capture_rate", self.capture_rate, 1e-9, 1e6)
        _within("sd_inflate", self.sd_inflate, 0, 10)
        _within("dropout_inflate", self.dropout_inflate, 0.01, 100)
        _within("min_counts", self.min_counts, 0)
        _within("min_genes", self.min_genes, 0)
        _within("max_mito", self.max_mito, 0, 1, hint="It is a fraction: 0.1 is 10%.")
        object.__setattr__(self, "keep", (self.keep,) if isinstance(self.keep, str) else tuple(self.keep))
        if malformed := [rule for rule in self.keep if "=" not in rule]:
            raise InputError(f"--keep takes COLUMN=VALUE, not {first_few(malformed)}.")
        if self.noise != "bearscc" and (self.sd_inflate, self.dropout_inflate) != (0, 1):
            raise InputError(
                "--sd-inflate and --dropout-inflate widen the paper's model, so they need --noise bearscc."
            )


@dataclass(frozen=True)
class ClusterSettings:
    """`method` may also be a function from an AnnData of raw counts to one label for each cell."""

    method: str | Callable[..., Any] = "leiden"
    command: str | None = None
    timeout: float | None = None
    resolution: tuple[float, ...] = (1.0,)
    k: int | None = None
    max_k: int | None = None
    normalise: str = "library"
    centre_depth: bool = True
    variable_genes: int | None = None
    components: int = 30
    neighbours: int = 15
    integrate: str | None = None
    raceid2: RaceId2Parameters = field(default_factory=RaceId2Parameters)
    backspin: BackSpinParameters = field(default_factory=BackSpinParameters)
    sc3: Sc3Parameters = field(default_factory=Sc3Parameters)

    def __post_init__(self) -> None:
        if not callable(self.method):
            _one_of("method", self.method, METHODS)
        if self.command is not None and self.method != "leiden":
            raise InputError("Give either --method or --command, not both.")
        _one_of("normalise", self.normalise, NORMALISATIONS)
        object.__setattr__(self, "resolution", _resolutions(self.resolution))
        _within("timeout", self.timeout, 1e-3)
        for name, low, high in (
            ("k", 1, 10_000),
            ("max_k", 2, 100),
            ("variable_genes", 2, 1_000_000),
            ("components", 1, 500),
            ("neighbours", 2, 1_000),
        ):
            _within(name, getattr(self, name), low, high, whole=True)
        for name, methods in _USED_BY.items():
            if self.name not in methods and getattr(self, name) != _default(name):
                raise InputError(f"The option {name!r} is for {', '.join(methods)}; {self.name} does not use it.")
        if self.k and self.max_k:
            raise InputError("Give either --k or --max-k, not both.")

    @property
    def name(self) -> str:
        return "command" if self.command is not None else self.method if isinstance(self.method, str) else "function"

    def describe(self) -> dict[str, Any]:
        """The settings that shape this method's labels."""
        used = {name: getattr(self, name) for name, methods in _USED_BY.items() if self.name in methods}
        used.pop("timeout", None)
        if self.name in used:
            used[self.name] = asdict(used[self.name]) if self.command is None else self.command
        if callable(self.method):
            used["function"] = getattr(self.method, "__qualname__", type(self.method).__name__)
        return {"method": self.name} | used


_ON_COMPONENTS = ("leiden", "kmeans", "hierarchical")
_USED_BY = {
    "command": ("command",),
    "timeout": ("command",),
    "resolution": ("leiden",),
    "neighbours": ("leiden",),
    "k": ("kmeans", "hierarchical", "raceid2", "sc3"),
    "max_k": ("kmeans", "hierarchical", "sc3"),
    "normalise": METHODS,
    "centre_depth": _ON_COMPONENTS,
    "variable_genes": _ON_COMPONENTS,
    "components": _ON_COMPONENTS,
    "integrate": _ON_COMPONENTS,
    "raceid2": ("raceid2",),
    "backspin": ("backspin",),
    "sc3": ("sc3",),
}


@dataclass(frozen=True)
class AggregateSettings:
    linkage: str = "average"
    weighted: bool = False
    choose: str | None = None  # by default "distinct" for calibrated noise, and the paper's "score" otherwise
    labels: str | None = None
    export_consensus: bool = False
    figures: str | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        _one_of("linkage", self.linkage, LINKAGES)
        _one_of("choose", self.choose or CHOICES[0], CHOICES)
        _one_of("figures", self.figures or "pdf", ("pdf", "svg"))


def default_variable_genes(n_cells: int) -> int:
    """With few cells, further genes add more noise than signal to the components."""
    return min(max(4 * n_cells, 500), 2_000)


def settings_from(kind: type[Settings], options: Mapping[str, Any]) -> Settings:
    """Build one kind of settings from the options of a command or function, which may hold others too."""
    return kind(
        **{setting.name: options[setting.name] for setting in fields(kind) if options.get(setting.name) is not None}
    )


def parse_replicates(replicates: int | str | Iterable[int]) -> list[int]:
    """N means 1 to N, and 11-20 a chunk; several can be joined by commas. Replicate 0 is the observed matrix."""
    if isinstance(replicates, str) or not isinstance(replicates, Iterable):
        text = str(replicates).replace(" ", "")
        if not re.fullmatch(r"\d{1,9}(-\d{1,9})?(,\d{1,9}(-\d{1,9})?)*", text):
            raise InputError(f"Replicates are given as a number (100) or a range (11-20), not {replicates!r}.")
        text = f"1-{text}" if text.isdigit() and int(text) else text
        spans = [(int(span.split("-")[0]), int(span.split("-")[-1])) for span in text.split(",")]
    else:
        spans = [(int(number), int(number)) for number in replicates]
    if not spans or not all(0 <= first <= last <= MAX_REPLICATES for first, last in spans):
        raise InputError(f"Replicates must run upwards, between 0 and {MAX_REPLICATES:,}, not {replicates!r}.")
    return sorted({number for first, last in spans for number in range(first, last + 1)})


def _default(name: str) -> Any:
    setting = ClusterSettings.__dataclass_fields__[name]
    return setting.default_factory() if callable(setting.default_factory) else setting.default


def _resolutions(given: float | str | Sequence[float]) -> tuple[float, ...]:
    try:
        parts = given.split(",") if isinstance(given, str) else given if isinstance(given, Iterable) else [given]
        values = tuple(sorted({float(f"{float(part):g}") for part in parts}))
    except ValueError:
        raise InputError(f"The resolution is a number, or several joined by commas, not {given!r}.") from None
    _within("the number of resolutions", len(values), 1, MAX_RESOLUTIONS)
    for value in values:
        _within("resolution", value, 1e-6, 1e3, hint="Write decimals with a point: 0.5,1.")
    return values


def _one_of(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {first_few(choices, 10)}, not {value!r}.")


def _within(name: str, value: Any, low: float, high: float = math.inf, *, whole: bool = False, hint: str = "") -> None:
    if value is not None and not (isinstance(value, Integral if whole else Real) and low <= float(value) <= high):
        bounds = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be a {'whole ' * whole}number {bounds}, not {value!r}. {hint}".strip())
