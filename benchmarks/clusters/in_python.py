"""Print the seconds of each Python function on an h5ad. It is a program, so that its peak memory is its own.

python -m benchmarks.clusters.in_python COUNTS.h5ad REPLICATES
"""

import json
import sys
import time

import techrep
from techrep.generate import generate_cells

if __name__ == "__main__":
    seconds = {}

    def timed(function, *arguments, **options):
        start = time.perf_counter()
        result = function(*arguments, **options)
        seconds[function.__name__] = time.perf_counter() - start
        return result

    techrep.robustness(generate_cells([50]), replicates=2, threads=1)  # loads the libraries and the compiled code
    adata = timed(techrep.read_counts, sys.argv[1])
    timed(techrep.check, adata, labels="type")
    timed(techrep.robustness, adata, replicates=int(sys.argv[2]))
    timed(techrep.simulate, timed(techrep.fit, adata), adata)
    print(json.dumps(seconds))
