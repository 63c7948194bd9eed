"""Feed damaged copies of real circRNA files to the readers: python tests/io/circrna/fuzz.py CPU_SECONDS [SEED].

Anything but counts or an InputError, or a read of over 20 CPU seconds, is printed, and its input is kept.
"""

import random
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

from techrep import InputError
from techrep.io.circrna.combine import combine
from techrep.io.circrna.files import read_circ_counts

FORMATS = Path(__file__).resolve().parents[4] / "shared" / "data" / "formats" / "circrna"
WITHOUT_REAL_FILE = [
    b'1\tciri\tbacksplice\t10\t90\t3\t+\t.\tsample_id "a";\n1\tdcc\tbacksplice\t10\t90\t4\t+\t.\tsample_id "b";\n',
    b"chr1\t9\t90\tchr1:9-90:+\t3\t+\nchr1\t19\t90\tchr1:19-90:-\t3\t-\n",
    b"chr1\t9\t90\tread;0;1;C;P\t60\t+\nchr1\t9\t90\tread;0;1;R;P\t60\t+\n",
    b"chr1\t9\t90\tcirc_1\t7\t+\t1\t1\t40\t40\tx,y\t3,4\t0\t0\t1\tGTAG\tNA\tCIRCULAR\n",
]
PIECES = [
    *(bytes([byte]) for byte in b'\t\n\r ,;:|~/"#-+.\x00\xff'),
    *(
        b"",
        b"nan",
        b"inf",
        b"-1",
        b"1e400",
        b"9" * 25,
        b"2147483647",
        b"0.5",
        "\u0663\u00b2".encode(),
        b"\t\t",
        b"x" * 5000,
    ),
]


def damage(content, seeds, rng):
    for _ in range(rng.choice([1, 1, 2, 4, 12])):
        at, kind = rng.randint(0, len(content)), rng.random()
        if kind < 0.45:
            lines = [line.split(b"\t") for line in content.split(b"\n")]
            column, piece = rng.randrange(14), rng.choice(PIECES)
            for fields in rng.choice([lines, lines[:1], [rng.choice(lines)]]):
                fields[column : column + 1] = [piece] if kind < 0.4 else []
            content = b"\n".join(b"\t".join(fields) for fields in lines)
        elif kind < 0.85:
            content = content[:at] + rng.choice(PIECES) + content[at + rng.choice([0, 1, 5, 60]) :]
        else:
            content = rng.choice(
                [content[:at], content[at:], content + rng.choice(seeds), content.replace(b"\t", b",")]
            )
    return content


def hang(*_):
    raise RuntimeError("the reader hangs")


if __name__ == "__main__":
    rng = random.Random("".join(sys.argv[2:]))
    paths = sorted(path for path in FORMATS.glob("*/*") if path.name != "SOURCE.md")
    seeds = [b"".join(path.read_bytes().splitlines(keepends=True)[:9]) for path in paths] + WITHOUT_REAL_FILE
    folder = Path(tempfile.mkdtemp(prefix="circrna-fuzz-"))
    signal.signal(signal.SIGVTALRM, hang)
    runs = faults = 0
    while time.process_time() < float(sys.argv[1]) and faults < 5:
        path = folder / f"input{faults}"
        path.write_bytes(damage(rng.choice(seeds), seeds, rng))
        signal.setitimer(signal.ITIMER_VIRTUAL, 20)
        runs += 1
        try:
            combine({"tool": read_circ_counts(path, "tool")}, {}, runs % 2 == 0)
        except InputError:
            pass
        except Exception:  # noqa: BLE001
            print(path, traceback.format_exc(limit=-3), flush=True)
            faults += 1
    print(f"{runs:,} inputs, {faults} faults")
    sys.exit(faults)
