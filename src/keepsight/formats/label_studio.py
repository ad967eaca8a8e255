"""Label Studio: one task with a `videorectangle` for each target, and its labelling config.

Its player does not count pictures. For its frame N, from 1, it seeks to (N - 1) / rate on the
file's own clock, and it takes a rate below 1 for a period. A *step* here is one of those frames.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element, SubElement

from keepsight.errors import InputError
from keepsight.formats.classes import as_numbers, without_gaps
from keepsight.formats.imported import END, Imported, ImportedTarget, rounded, upright
from keepsight.formats.labels import (
    Contents,
    LabelledTarget,
    Labels,
    VideoInfo,
    decimal,
    json_text,
    xml_text,
)
from keepsight.formats.source import Source
from keepsight.formats.track_file import DEFAULT_CATEGORY
from keepsight.video.pictures import is_picture

HAS_KEYFRAMES = True

_LENGTH_MARGIN = 0.15  # seconds, and a frame more; the player's duration includes the sound
_SEEK_MARGIN = 0.001  # seconds; the player seeks at least this far past a step's time


type _Json = dict[str, Any]


def decode(source: Source) -> Imported | None:
    """From an export as JSON or JSON-MIN."""
    found = {file: tasks for file in source.ending(".json") if (tasks := _tasks(source.json(file)))}
    if not found:
        return None
    file = source.only(found)
    regions = _regions(_task_of(found[file], source), source)
    classes: list[str] = []
    if (config := file.with_name("config.xml")).is_file():
        classes = [label.attrib["value"] for label in source.xml(config).iter("Label")]
    frame_of = _clock([region["value"] for region in regions], source)
    targets = [_target(region, frame_of, source) for region in regions]
    return Imported(targets, as_numbers(list(dict.fromkeys(classes))))


def _tasks(content: Any) -> list[_Json]:
    tasks = content if isinstance(content, list) else [content]
    return [t for t in tasks if isinstance(t, dict) and t.keys() & {"data", "annotation_id"}]


def _task_of(tasks: list[_Json], source: Source) -> _Json:
    """Of several tasks, the one that names the video. An upload's name has 8 digits in front."""
    if len(tasks) > 1:
        name = re.escape(source.video.name).replace("\\ ", "[ _]") if source.video else "(?!)"
        named = re.compile(rf"(^|[/\\=])([0-9a-f]{{8}}-)?{name}($|\?)").search
        count = len(tasks)
        tasks = [t for t in tasks if any(named(unquote(str(v))) for v in t.get("data", t).values())]
        if len(tasks) != 1:
            raise InputError(f"{len(tasks)} of its {count} tasks name the video, where one must")
    return tasks[0]


def _regions(task: _Json, source: Source) -> list[_Json]:
    """Those of the last annotation or, if there is none, of the last prediction."""
    if "data" not in task:  # JSON-MIN has only each region's value
        values = (v for each in task.values() if isinstance(each, list) for v in each)
        results = [{"value": value} for value in values if isinstance(value, dict)]
    else:
        annotations = [a for a in task.get("annotations", ()) if not a.get("was_cancelled")]
        annotations.sort(key=lambda annotation: annotation.get("created_at") or "")
        *earlier, last = annotations or task.get("predictions") or [{"result": []}]
        source.left_out["earlier annotations of the task"] += len(earlier)
        results = last["result"]
    regions = [each for each in results if each.get("value", {}).get("sequence")]
    source.left_out["results that are not video rectangles"] += len(results) - len(regions)
    return regions


def _clock(values: list[_Json], source: Source) -> Callable[[int], int]:
    """What gives a step's frame. The steps' rate is the project's, and often not the video's."""
    video = source.video
    steps = next((value["framesCount"] for value in values if value.get("framesCount")), 0)
    if not (video and video.file and values):
        if steps:
            source.check_length(steps)
        return lambda step: step - 1
    start, rate = _first_timestamp(video), _rate(video)
    last = max((key for value in values for key in value["sequence"]), key=lambda key: key["frame"])
    seconds = next((value["duration"] for value in values if value.get("duration")), 0)
    count, span = (steps, seconds) if steps and seconds else (last["frame"], last.get("time"))
    if span:  # the count is true to a step, so the likeliest rate that fits it is taken
        rates = (rate, round(count / span))
        rate = next((each for each in rates if abs(each * span - count) < 1.01), count / span)
    seconds, end = seconds or steps / rate, start + video.duration
    if seconds and abs(seconds - end) > _LENGTH_MARGIN + 1 / rate:
        raise InputError(f"the labels are for a video of {seconds:.2f} s, not {end:.2f} s")
    times = [n / video.rate if time is None else time for n, time in enumerate(video.times)]

    def frame_of(step: int) -> int:
        time = (step - 1) / rate + _SEEK_MARGIN - start
        if time > video.duration + _LENGTH_MARGIN:
            return int(time * video.rate)
        return max(bisect_right(times, time) - 1, 0) if step > 0 else -1

    return frame_of


def _target(region: _Json, frame_of: Callable[[int], int], source: Source) -> ImportedTarget:
    across, down = (side / 100 for side in source.need_size())
    names, number = (region.get("meta") or {}).get("text"), str(region.get("id"))
    category, *others = region["value"].get("labels") or [DEFAULT_CATEGORY]
    source.left_out["further labels of a target"] += len(others)
    target = ImportedTarget(names[0] if names else "", category)
    target.id = int(number[6:]) if re.fullmatch("target[0-9]{1,9}", number) else None
    hidden: int | None = 0  # since when; a region begins at its first keyframe
    for key in sorted(region["value"]["sequence"], key=lambda key: key["frame"]):
        frame = frame_of(int(key["frame"]))
        if hidden is not None:
            target.add_absence(hidden, frame)
        hidden = None if key.get("enabled", True) else frame + 1
        if key.get("auto"):  # filled in by a program
            continue
        box = rounded(
            key["x"] * across, key["y"] * down, key["width"] * across, key["height"] * down
        )
        if key.get("rotation"):
            source.left_out["rotations"] += 1
            box = upright(box, key["rotation"], (box.x, box.y))
        target.boxes[frame] = box
    if hidden is not None:
        target.add_absence(hidden, END)
    return target


def encode(labels: Labels) -> Contents:
    video, start = labels.video, _first_timestamp(labels.video)
    rate = _rate(video)
    frames = {
        *labels.frames,
        *(end - 1 for t in labels.targets.values() for end in t.ends.values()),
    }
    steps = {frame: _steps(labels, frame, start, rate) for frame in frames}
    results = [
        {
            "id": f"target{target.number}",
            "type": "videorectangle",
            "from_name": "box",
            "to_name": "video",
            "meta": {"text": [target.name]},
            "value": {
                "framesCount": round((start + video.duration) * rate),
                "duration": round(start + video.duration, 6),
                "labels": [target.category],
                "sequence": _sequence(target, video, steps),
            },
        }
        for target in labels.targets.values()
        if target.visible
    ]
    task = {"data": {"video": video.name}, "annotations": [{"result": results}]}

    view = Element("View")
    choices = SubElement(view, "Labels", name="labels", toName="video", allowEmpty="true")
    for category in without_gaps(labels.class_numbers):
        SubElement(choices, "Label", value=category)
    SubElement(view, "Video", name="video", value="$video", frameRate=decimal(rate, 6))
    SubElement(view, "VideoRectangle", name="box", toName="video")
    return Contents([("tasks.json", json_text([task])), ("config.xml", [xml_text(view)])], {})


def _rate(video: VideoInfo) -> float:
    return round(video.rate * math.ceil(1 / video.rate), 6)


def _first_timestamp(video: VideoInfo) -> float:
    """When the first frame is shown, in seconds on the file's own clock."""
    if video.file is None or is_picture(video.file):
        return 0.0
    import av  # late, as pictures need no PyAV

    from keepsight.video.decoding import file_url, video_stream

    with av.open(file_url(video.file), options={"protocol_whitelist": "file"}) as container:
        stream = video_stream(container, video.file)
        return max(float((stream.start_time or 0) * (stream.time_base or 0)), 0.0)


def _steps(labels: Labels, frame: int, start: float, rate: float) -> dict[int, float]:
    """The first and the last step that show a frame, if any does, and their times in seconds."""
    video = labels.video

    def time_of(number: int) -> float | None:
        if video.times:
            return video.times[number] if number < video.length else None
        return labels.frames[number][0].time if number in labels.frames else None

    shown = time_of(frame) or frame / video.rate
    ended = time_of(frame + 1) or shown + 1 / video.rate
    first, after = (math.ceil((start + time - _SEEK_MARGIN) * rate) + 1 for time in (shown, ended))
    return {after - 1: (after - 2) / rate, first: start + shown} if first < after else {}


def _sequence(
    target: LabelledTarget, video: VideoInfo, steps: dict[int, dict[int, float]]
) -> Iterator[dict[str, Any]]:
    """A frame that lasts several steps has a keyframe at each end, so that its box stands still."""
    shown = {frame: frame for frame in target.visible}  # and the frame whose box is shown there
    shown |= {end - 1: frame for frame, end in target.ends.items()}  # only a keyframe can end one
    keys = [(*key, frame) for frame in sorted(shown) for key in sorted(steps[frame].items())]
    # A frame that no step shows may be the one that ends the box.
    ends = sorted(end - 1 for end in target.ends.values())
    for (step, time, frame), after in zip_longest(keys, keys[1:], fillvalue=(0, 0, END)):
        box = target.visible[shown[frame]].estimate.box
        x, y, width, height = video.clip(box) or box
        goes_on = after[0] == step + 1 or bisect_left(ends, frame) == bisect_left(ends, after[2])
        yield ({} if frame in target.visible else {"auto": True}) | {
            "frame": step,
            "time": round(time, 6),
            "enabled": goes_on,
            "rotation": 0,
            "x": round(100 * x / video.width, 6),
            "y": round(100 * y / video.height, 6),
            "width": round(100 * width / video.width, 6),
            "height": round(100 * height / video.height, 6),
        }
