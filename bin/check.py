#!/usr/bin/env python3
"""Run `techrep check`."""

import sys

from techrep.cli.main import main

if __name__ == "__main__":
    main(["check", *sys.argv[1:]])
