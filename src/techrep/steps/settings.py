"""The options that both analyses have. The command line is built on them, so nothing numerical is imported."""

from dataclasses import dataclass
from pathlib import Path

from techrep.runtime.options import Options, declare

FIGURE_FORMATS = ("pdf", "svg")


@dataclass(frozen=True, kw_only=True)
class Seeded(Options):
    seed: int = declare(0, "Seed of every random draw.")


@dataclass(frozen=True, kw_only=True)
class Computing(Seeded):
    threads: int | None = declare(None, "Cores to use. By default, all that this job is allowed.", low=1)


@dataclass(frozen=True, kw_only=True)
class Overwriting(Options):
    overwrite: bool = declare(False, "Replace what another techrep run wrote there.")


@dataclass(frozen=True, kw_only=True)
class Output(Overwriting):
    outdir: Path | None = declare(None, "Folder for the results.", is_output=True, metavar="FOLDER")

    @property
    def folder(self) -> Path:
        """For a command, where the option is required."""
        assert self.outdir is not None
        return self.outdir


@dataclass(frozen=True, kw_only=True)
class Figures(Options):
    figures: str | None = declare(None, "Also save the report's figures in this format.", choices=FIGURE_FORMATS)
