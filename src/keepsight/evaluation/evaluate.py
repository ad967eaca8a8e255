"""`evaluate`: trackers and saved results against a data set."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from keepsight.datasets.finding import find_sequences
from keepsight.datasets.sequence import Sequence
from keepsight.errors import InputError
from keepsight.evaluation.entrants import Entrant, Factory
from keepsight.evaluation.protocols import check_protocol
from keepsight.evaluation.report import prepare_report, write_report
from keepsight.evaluation.results import read_attributes, result_files
from keepsight.evaluation.scores import Scores, summarise
from keepsight.evaluation.sequence_runs import run_sequences
from keepsight.jobs.workers import check_workers
from keepsight.tracker import TrackerConfig

PathName = str | os.PathLike[str]


def evaluate(
    dataset: PathName,
    trackers: Mapping[str, str | Factory | Entrant] | None = None,
    *,
    results: Iterable[PathName] = (),
    output: PathName | None = None,
    protocol: str = "ope",
    split: str | None = None,
    attributes: PathName | None = None,
    attribute_plots: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Scores:
    """Score trackers on a data set, and return what `scores.json` holds.

    Args:
        dataset: a data set's folder, in any layout that docs/datasets.md lists.
        trackers: for each name, one of our methods, an `Entrant`, or a class or function that takes
            `(frame, box)` and gives an object with `update(frame)`. With neither these nor
            `results`, the default method runs.
        results: folders of other trackers' saved boxes.
        output: the folder for the report, which also lets an interrupted run resume.
        protocol: "ope", "tre", "tre5" or "sre".
        split: the part of the data set to score, such as "test"; by default, all of it.
        attributes: a table of each sequence's attributes; by default, an `attributes.tsv` in or
            beside the data set's folder.
        attribute_plots: also save the plots of each attribute.
        workers: how many processes track; by default, one for each core.
        scheduler: the address of a Dask scheduler, whose workers track instead.

    A sequence that fails is listed under "left_out" in the result, and raises nothing.
    """
    check_protocol(protocol)
    check_workers(workers, scheduler)
    # A cluster's workers have another working folder.
    locate = (lambda path: Path(path).absolute()) if scheduler else Path
    root = locate(dataset)
    folders = list(map(locate, [results] if isinstance(results, str | os.PathLike) else results))
    if folders and protocol != "ope":
        raise InputError(f"saved results hold one pass, so they cannot be scored by {protocol}")
    sequences = _sequences(root, split, attributes)
    entrants = {
        name: _entrant(tracker)
        for name, tracker in (trackers or ({} if folders else {"default": "default"})).items()
    }
    for config in (entrant.create for entrant in entrants.values() if not scheduler):
        if isinstance(config, TrackerConfig) and config.runtime.device != "cpu":
            config.check()  # a missing GPU fails once, and not for each sequence
    if entrants and not any(sequence.frames for sequence in sequences):
        raise InputError(f"{root} has box files but no frames, so only saved results can be scored")
    saved = {folder: result_files(folder, [s.name for s in sequences]) for folder in folders}
    for folder, files in saved.items():
        if not files:
            raise InputError(
                f"{folder} has no file named for a sequence, such as {sequences[0].name}.txt"
            )
    names = [*entrants, *(Path(os.path.abspath(folder)).name for folder in folders)]  # noqa: PTH100
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two trackers are called {repeated[0]!r}; rename one")
    report = None if output is None else Path(output)
    cache = prepare_report(report, list(entrants), sequences, [root, *folders]) if report else None

    named = dict(zip(names[len(entrants) :], saved.values(), strict=True))
    runs = run_sequences(sequences, entrants, named, protocol, cache, workers, scheduler)
    scores = summarise(runs, names, protocol, split)
    if report:
        write_report(report, root.resolve().name, scores, runs, list(entrants), attribute_plots)
    return scores


def _entrant(tracker: str | Factory | Entrant) -> Entrant:
    if isinstance(tracker, str):
        return Entrant.of_method(tracker)
    return tracker if isinstance(tracker, Entrant) else Entrant(tracker)


def _sequences(root: Path, split: str | None, attributes: PathName | None) -> list[Sequence]:
    if not (sequences := find_sequences(root, split)):
        raise InputError(
            f"found no sequence in {root}: each needs a box file, such as groundtruth.txt"
        )
    nearby = (folder / "attributes.tsv" for folder in (root, root.resolve().parent))
    path = Path(attributes) if attributes else next(filter(Path.exists, nearby), None)
    table = read_attributes(path, [s.name for s in sequences]) if path else {}
    if attributes and not table:
        raise InputError(f"{attributes} gives attributes for none of the sequences in {root}")
    return [replace(s, attributes=table.get(s.name) or s.attributes) for s in sequences]
