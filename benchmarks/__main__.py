"""`python -m benchmarks [SECTION]...` prints the tables of docs/benchmarks.md."""

import importlib
import os
import sys

SECTIONS = {
    "bounds": "CV+ bounds",
    "whole_run": "A whole audit",
    "sharpness": "Interval score against the reference recipe",
    "published": "Interval score against CLEAR",
    "mending": "Mending",
    "predicting": "Predicting",
    "classifiers": "Classifiers",
    "backtests": "Backtests",
    "watching": "Watching",
    "views": "Views",
    "first_chart": "In the browser",
    "scale": "Large and awkward inputs",
    "wine": "The Wine sweep",
    "load": "Fifty viewers at once",
    "promises": "The statistics, by simulation",
    "dependence": "Dates and entities, by simulation",
}
NEED_REAL_DATA = {"classifiers", "whole_run", "sharpness", "published", "watching"}


def main() -> None:
    for name in sys.argv[1:] or SECTIONS:
        print(f"\n### {SECTIONS[name]}\n")
        if name in NEED_REAL_DATA and not os.environ.get("COVERLENS_TEST_DATA"):
            print("Skipped: COVERLENS_TEST_DATA does not name the folder of real tables.")
            continue
        print("| What | Coverlens | Against | Result | Target | |\n|---|---|---|---|---|---|")
        for line in importlib.import_module(f"benchmarks.{name}").measure():
            print(line.markdown(), flush=True)


if __name__ == "__main__":
    main()
