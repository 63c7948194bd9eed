"""Draw whole experiments with a known answer, analyse them at the defaults, and print one scoreboard."""

import argparse
from pathlib import Path

from benchmarks.trials.running import ANALYSES, analysis_named, run_trials
from benchmarks.trials.scoreboard import as_table, scoreboard
from techrep.runtime.resources import available_threads


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.trials", description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--quick", action="store_true", help="fewer and smaller experiments, in a few minutes")
    parser.add_argument("--only", choices=ANALYSES)
    parser.add_argument("--trials", type=int, help="the number of experiments of each analysis")
    parser.add_argument("--reporting", action="store_true", help="use the real sets that no choice may be made with")
    parser.add_argument("--without", nargs="+", default=[], metavar="RULE", help="switch these rules off; needs --only")
    parser.add_argument("--jobs", type=int, default=available_threads())
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="also write a table with a row for each trial")
    given = parser.parse_args()

    analyses = {name: analysis_named(name) for name in ([given.only] if given.only else ANALYSES)}
    for name, analysis in analyses.items():
        if set(given.without) - set(analysis.ablations):
            parser.error(f"the rules of {name} are: {', '.join(analysis.ablations)}")
    print("Each figure is a mean ± its standard error (trials). Under it stands each factor's worst level.")
    for name, analysis in analyses.items():
        numbers = range(given.trials or (analysis.n_quick_trials if given.quick else analysis.n_trials))
        outcomes = run_trials(
            name,
            given.seed,
            numbers,
            quick=given.quick,
            reporting=given.reporting,
            without=given.without,
            jobs=given.jobs,
        )
        print(f"\n== {name}: {len(outcomes)} trials of seed {given.seed} ==")
        print(scoreboard(outcomes, analysis.measures), flush=True)
        if given.save:
            given.save.mkdir(parents=True, exist_ok=True)
            as_table(outcomes).to_csv(given.save / f"{name}.tsv", sep="\t")


if __name__ == "__main__":
    main()
