"""Time to score saved results and write a report, beside got10k's report on the same files.

Each is a whole process, imports included, and the best of three.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# got10k's constructor downloads the frames, which its report does not use, so this goes round it.
GOT10K = """
import sys, pathlib, numpy, matplotlib
matplotlib.use("Agg")
from got10k.experiments import ExperimentOTB
from keepsight.datasets.finding import find_sequences

class Truth(list):
    pass

truth, results, report, *names = sys.argv[1:]
sequences = find_sequences(pathlib.Path(truth))
experiment = ExperimentOTB.__new__(ExperimentOTB)
experiment.dataset = Truth((None, sequence.load().truth) for sequence in sequences)
experiment.dataset.seq_names = [sequence.name for sequence in sequences]
experiment.result_dir, experiment.report_dir = results, report
experiment.nbins_iou, experiment.nbins_ce = 21, 51
experiment.report(names)
"""


def best_time(*arguments: object) -> float:
    times = []
    for _ in range(3):
        began = time.perf_counter()
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("truth", type=Path, help="a folder of box files")
    parser.add_argument("results", type=Path, help="a folder with one folder for each tracker")
    options = parser.parse_args()
    folders = sorted(options.results.iterdir())
    with tempfile.TemporaryDirectory() as report:
        ours = best_time(
            "-m", "keepsight", "evaluate", options.truth, "--results", *folders, "-o", report
        )
        names = [folder.name for folder in folders]
        theirs = best_time("-c", GOT10K, options.truth, options.results, report, *names)
    print(f"Keepsight {ours:.2f} s, got10k {theirs:.2f} s: {theirs / ours:.2f}x")


if __name__ == "__main__":
    main()
