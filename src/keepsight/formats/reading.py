"""Labels from any format that we write. See docs/formats.md."""

from collections import Counter
from itertools import count

from keepsight.errors import InputError
from keepsight.formats import FORMATS, module_of
from keepsight.formats.imported import Imported, are_dense
from keepsight.formats.source import Source
from keepsight.formats.tables import MOST_TITLE_LINES, Table, read_lines
from keepsight.formats.track_file import LAST_FRAME, check_name, is_track_header, read_track

_MOST_OUTSIDE = 0.1  # of the boxes; more show that the labels are for a larger picture


def decode(source: Source) -> Imported:
    """The source's labels, with a name for each target, and checked against the video."""
    try:
        found = _track(source) or _other(source)
        _check(found, source)
    except InputError as error:
        if str(source.path) in str(error):
            raise
        raise InputError(f"{source.path}: {error}") from error
    return found


def _track(source: Source) -> Imported | None:
    """A track CSV. Without `given` or `status`, a table is a box file."""
    files = source.ending(".csv") if source.path.is_dir() else source.files
    if len(files) != 1 or files[0].suffix.lower() in (".xml", ".json"):
        return None
    names = Table(files[0], is_track_header, read_lines(files[0])[:MOST_TITLE_LINES]).names
    if not {"given", "status"} & set(names):
        return None
    found = Imported.of_track(read_track(files[0]))
    # A job gives every target a row on each of its frames, which may be only some of the video's.
    counts, frames = Counter(row.target for row in found.rows), {row.frame for row in found.rows}
    tracked = {row.target for row in found.rows if not row.given}
    found.keyframed = {
        target.name
        for target, dense in zip(
            found.targets, are_dense([each.boxes for each in found.targets]), strict=True
        )
        if target.name not in tracked
        and counts[target.name] < (len(frames) if dense else source.length or max(frames) + 1)
    }
    return found


def _other(source: Source) -> Imported:
    found: Imported | None = None
    for format in reversed(FORMATS[1:]):
        try:
            if found := module_of(format).decode(source):
                break
        except InputError:
            raise
        except KeyError as error:
            raise InputError(f"as {format} labels, it lacks {str(error)[:60]}") from error
        except (
            AttributeError,
            ArithmeticError,
            IndexError,
            RecursionError,
            TypeError,
            ValueError,
        ) as error:  # a value of another type than the format has there
            raise InputError(f"cannot read it as {format}: {str(error)[:100]}") from error
    if not found:
        raise InputError(f"there are no labels in any of the formats {', '.join(FORMATS)}")
    source.left_out["targets with no box"] += sum(not each.boxes for each in found.targets)
    found.targets = [each for each in found.targets if each.boxes]
    if not found.targets:
        others = ", ".join(f"{n} {kind}" for kind, n in source.left_out.items() if n)
        raise InputError(f"there are no boxes{f', only {others}' if others else ''}")
    _name(found)
    length = source.length or 1 + max(max(each.boxes) for each in found.targets)
    for each in found.targets:
        each.absent = [range(a.start, min(a.stop, length)) for a in each.absent if a.start < length]
    covered = {each.name: len(each.boxes) + sum(map(len, each.absent)) for each in found.targets}
    found.keyframed = {name for name, frames in covered.items() if frames < length}
    return found


def _name(found: Imported) -> None:
    """A target with no name gets its id, or else a free number. A shared name gets that added."""
    names = Counter(each.name for each in found.targets)
    taken = {*names, *(str(each.id) for each in found.targets)}
    free, used = (str(n) for n in count(1) if str(n) not in taken), set[str]()
    for each in found.targets:
        if not each.name or names[each.name] > 1:
            name = f"{each.name} {next(free) if each.id is None else each.id}".strip()
            while name in names or name in used:
                name = f"{each.name} {next(free)}".strip()
            used.add(name)
            each.name = name
        each.name, each.category = check_name(each.name, "name"), check_name(each.category, "class")


def _check(found: Imported, source: Source) -> None:
    """Refuse labels that are for a longer video, or a larger one."""
    frames = [n for each in found.targets for n in each.boxes] + [r.frame for r in found.rows[-1:]]
    if min(frames) < 0:
        raise InputError("there is a box before the first frame")
    if max(frames) > (last := source.length - 1 if source.length else LAST_FRAME):
        name = source.video.name if source.video else "the video"
        raise InputError(
            f"there is a label for frame {max(frames)}, but the last frame of {name} is {last}"
        )
    if source.size:
        (width, height), boxes = source.size, [b for t in found.targets for b in t.boxes.values()]
        outside = sum(box.x >= width or box.y >= height for box in boxes)
        if outside > _MOST_OUTSIDE * len(boxes):
            raise InputError(
                f"{outside} of {len(boxes)} boxes lie outside the picture,"
                f" so the labels are for another size than {width}x{height}"
            )
