"""Feed damaged files to a parser. Anything but a result or an InputError within a few seconds is a fault.

python tests/io/fuzz.py tables|counts|labels SECONDS [SEED]
"""

import logging
import random
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

from techrep.errors import InputError
from techrep.io.cells.counts import read_counts
from techrep.io.cells.labels import gather_labels
from techrep.io.cells.spikes import read_spike_amounts
from techrep.io.tables import read_table, to_numbers, write_table
from techrep.steps.clusters.aggregate import aggregate
from techrep.steps.clusters.settings import AggregateSettings

SLOW_SECONDS = 5
TABLES = [
    "cell,label,batch\n001,NA,1\nc2,1-Mar,2\nc3,B,2\n",
    'Plate 1;;\n;;\nCell;Label;Amount\nA1;"x;y";1,5\nA2;b;1.234,5\n;;\nTotal;;1236\n',
    '"label" "batch"\n"c1" "A" 1\n"c2" "B" 2\n',
    "# made by hand\nspike_id\tmolecules\nERCC-00002\t4064.9\nERCC-00003\t2.5e2\nSIRV1\t3\n",
    "Re-sort ID\tERCC ID\tMix 1 (attomoles/ul)\tMix 2 (attomoles/ul)\n1\tERCC-00130\t300\t75\n2\tERCC-00004\t7\t1\n",
    ",cell,r1\n0,a,1\n1,b,2\n",
]
COUNTS = [
    "gene\tc1\tc2\tc3\nActb\t0\t12\t3\nERCC-00002\t1\t0\t0\ng3\t0\t0\t1.0\nTotal\t1\t12\t4\n",
    '"","c1","c2"\n"a,b",1e+05,0\n"g2",0,2.5\n',
    '"c1" "c2"\n"g1" 1 0\n"g2" 0 7\n',
    "g1\tA\t1\t5\ng2\t\t2\t0\n__no_feature\t\t\t9\n",
    "N_unmapped\t9\t9\t9\nN_noFeature\t1\t2\t3\ng1\t5\t4\t1\ng2\t0\t0\t0\n",
    "# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength\ta.bam\ng1\t1;1\t1;5\t3;9\t+;+\t8\t4\n",
    "gene_id\tlength\texpected_count\tTPM\ng1\t10.00\t55.00\t2.58\ng2\t9.00\t95.32\t3.1\n",
    "Counts;;;\n;;;\ncell;batch;Actb;ERCC-00002\nc1;1;1.200;3\nc2;2;0;4,0\n",
    "c1\tc2\tgene\n0\t1\tg1\n0\t2\tg2\n",
]
LABELS = [
    "cell\toriginal\tr1\tr2\na\t1\t1\t2\nb\t1\t1\t2\nc\t2\tNA\t1\nd\t2\t2\t1\n",
    '"","run_a","run_b"\n"001","T","T"\n"002","B","T"\n"003","B",\n',
]
MARKET = "%%MatrixMarket matrix coordinate integer general\n%\n3 2 3\n1 1 5\n3 1 1\n2 2 7\n"
PIECES = [
    *'\t\t\n\n,,;; ""\'#=-+.0019eE|\r\0\\é\ufeff\u00a0\u2028\x0c\x1c',
    *("\r\n", "NA", "nan", "inf", "1e999", "-0", "0.000", "1,234", "9" * 30, "2147483648", "gene", "cell"),
    *("Total", "```"),
    *("__ambiguous", "ERCC-00002", "Length", "symbol", "count", "TPM", "batch", "\n\n", '""', "\t" * 40, "x" * 500),
]


def damaged(text, rng):
    for _ in range(rng.choice([1, 1, 2, 3, 5, 12])):
        start = rng.randint(0, len(text))
        end = min(start + rng.choice([0, 0, 1, 1, 2, 5, 20]), len(text))
        lines = text.splitlines(keepends=True)
        text = rng.choice(
            [
                *[text[:start] + rng.choice(PIECES) + text[end:]] * 6,
                text[:start] + text[end:],
                text[:start],
                text[:end] + text[start:end] * rng.randint(1, 30) + text[end:],
                text.replace(rng.choice('\t,; "0\n'), rng.choice(PIECES))[:50_000],
                "".join(rng.choices(lines, k=len(lines))),
            ]
        )
    return text.encode() + (b"\xff" if rng.random() < 0.01 else b"")


def try_table(folder, rng):
    path = folder / "input.txt"
    path.write_bytes(damaged(rng.choice(TABLES), rng))
    if rng.random() < 0.3:
        read_spike_amounts(path, **rng.choice([{}, {"mix": 1, "dilution": 10, "volume_nl": 1}]))
        return
    table = read_table(path, required=rng.choice([(), (), ("cell",)]), categorical=rng.random() < 0.5)
    assert table.columns.is_unique
    write_table(table, folder / "clean.tsv")
    to_numbers(table.iloc[:, -1], path)


def try_labels(folder, rng):
    path = folder / "input.tsv"
    path.write_bytes(damaged(rng.choice(LABELS), rng))
    aggregate(gather_labels([path], None), AggregateSettings(), threads=1)


def try_counts(folder, rng):
    market = rng.random() < 0.15
    path = folder / ("matrix.mtx" if market else "input.txt")
    if market:
        (folder / "barcodes.tsv").write_text("c1\nc2\n")
        (folder / "features.tsv").write_text("g1\ng2\ng3\n")
    path.write_bytes(damaged(MARKET if market else rng.choice(COUNTS), rng))
    adata = read_counts(path, strand="forward", round=rng.random() < 0.5)
    adata.X.check_format(full_check=True)
    assert adata.X.dtype == "int32"
    assert (adata.X.data > 0).all()
    assert adata.obs_names.is_unique
    assert adata.var_names.is_unique


def fuzz(parser, seeds):
    """Yield for each seed "read", "refused", or a description of the fault."""
    attempt = {"tables": try_table, "counts": try_counts, "labels": try_labels}[parser]
    with tempfile.TemporaryDirectory() as name:
        for seed in seeds:
            start, outcome = time.process_time(), "read"
            try:
                with warnings.catch_warnings(action="error", category=RuntimeWarning):
                    attempt(Path(name), random.Random(seed))
            except InputError:
                outcome = "refused"
            except Exception:  # noqa: BLE001
                outcome = f"seed {seed}:\n{traceback.format_exc(limit=-3)}"
            yield f"seed {seed} is slow" if time.process_time() - start > SLOW_SECONDS else outcome


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    deadline = time.monotonic() + float(sys.argv[2])
    tally = {"read": 0, "refused": 0, "faults": 0}
    for outcome in fuzz(sys.argv[1], range(int(sys.argv[3]) if sys.argv[3:] else 0, sys.maxsize)):
        tally[outcome if outcome in tally else "faults"] += 1
        if outcome not in tally:
            print(outcome, flush=True)
        if time.monotonic() > deadline:
            break
    print(tally)
    sys.exit(tally["faults"] > 0)
