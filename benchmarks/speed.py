"""Time and peak memory of both analyses, through each interface and beside the peers. Run it on an idle machine.

    python -m benchmarks.speed [PART ...]

It needs Nextflow, and R with bluster, glmmTMB, DESeq2 and edgeR. scstability needs Python 3.12: set PEER_PYTHON to
the Python of an environment that has it and scanpy.
"""

import tempfile
from pathlib import Path

from benchmarks.circrna.speed import circrna_designs, circrna_fits, circrna_peers, circrna_runs, circrna_starts
from benchmarks.clusters.scaling import atlases, largest, starts, steps, ten_million
from benchmarks.clusters.speed import bluster, grouping, million, peers, profile, samplers, zeisel
from benchmarks.features import features, from_droplets, from_reads
from benchmarks.measuring import TECHREP, measure, named_parts

if __name__ == "__main__":
    robustness = samplers, starts, zeisel, steps, peers, bluster, profile, million, grouping, features, from_droplets
    circrna = circrna_starts, circrna_fits, circrna_designs, circrna_peers, circrna_runs, from_reads
    parts = named_parts(*robustness, atlases, ten_million, largest, *circrna)
    with tempfile.TemporaryDirectory() as scratch:
        measure(*TECHREP, "demo", "--outdir", scratch)  # so that no part pays for compiling
    for part in parts:
        with tempfile.TemporaryDirectory() as scratch:
            part(Path(scratch))
