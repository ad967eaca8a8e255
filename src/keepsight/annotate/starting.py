"""Starting a labels file from other labels."""

import hashlib
import json
from collections import defaultdict
from dataclasses import replace

from keepsight.core.estimate import Estimate
from keepsight.core.kalman import wrap
from keepsight.errors import InputError
from keepsight.jobs.importing import TargetList
from keepsight.jobs.labels_file import SavedTarget, Store, described
from keepsight.jobs.merging import PassResult
from keepsight.jobs.planning import Origin, Plan


def start_from(found: TargetList, store: Store, length: int) -> None:
    """Put these labels in a file that has no targets. One that began with them stays as it is."""
    targets = {
        number: SavedTarget.of(target).but(export_id=found.ids.get(target.name))
        for number, target in enumerate(found, 1)
    }
    source = hashlib.sha256(json.dumps(described(targets)).encode()).hexdigest()
    if store.targets():
        if store.settings().get("source") == source:
            return
        raise InputError(
            f"{store.path} has other work in it; leave out --boxes to go on with that,"
            " or name a new file with --labels"
        )
    tracked: dict[str, dict[int, Estimate]] = defaultdict(dict)
    for row in found.rows:
        tracked[row.target][row.frame] = row.estimate
    results: dict[Origin, PassResult] = {}
    for number, target in targets.items():
        results |= _results(Plan(number, target, range(length)), tracked[target.name])
    store.keep_results(())
    store.save_results(results, {origin: result.estimates for origin, result in results.items()})
    store.save_settings(source=source, class_numbers=found.class_numbers)
    store.save(targets)


def _results(plan: Plan, tracked: dict[int, Estimate]) -> dict[Origin, PassResult]:
    """Finished passes that merge to these estimates. A pass with none is left to be tracked."""
    results, turn = {}, 0.0  # a pass counts angles from its own box, and a track from the first
    for span in plan.spans:
        for each in span.passes:
            frames = [n for n in span.frames if n in tracked and each.covers(n)]
            estimates = {n: _counted_from(turn, tracked[n]) for n in frames}
            if frames or each.end == each.origin.frame:
                results[each.origin] = PassResult(each.end, estimates)
            if frames and each.origin.step > 0 and not span.two_sided:
                turn += estimates[frames[-1]].angle or 0.0
    return results


def _counted_from(degrees: float, estimate: Estimate) -> Estimate:
    angle = estimate.angle
    return estimate if angle is None else replace(estimate, angle=wrap(angle - degrees))
