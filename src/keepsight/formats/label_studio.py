"""Label Studio: one task with a `videorectangle` for each target, and its labelling config.

Its player does not count pictures. For its frame N, from 1, it seeks to (N - 1) / rate on the
file's own clock, and it takes a rate below 1 for a period. A *step* here is one of those frames.
"""

import math
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from keepsight.formats.labels import (
    Contents,
    LabelledTarget,
    Labels,
    VideoInfo,
    decimal,
    json_text,
    xml_text,
)
from keepsight.video.pictures import is_picture

_SEEK_MARGIN = 0.001  # seconds; the player seeks at least this far past a step's time


def encode(labels: Labels) -> Contents:
    video, start = labels.video, _first_timestamp(labels.video)
    rate = round(video.rate * math.ceil(1 / video.rate), 6)
    steps = {frame: _steps(labels, frame, start, rate) for frame in labels.frames}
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
    for category in labels.categories:
        SubElement(choices, "Label", value=category)
    SubElement(view, "Video", name="video", value="$video", frameRate=decimal(rate, 6))
    SubElement(view, "VideoRectangle", name="box", toName="video")
    return Contents([("tasks.json", json_text([task])), ("config.xml", [xml_text(view)])], {})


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
    ends = {
        step: (frame, time)
        for frame in target.visible
        for step, time in sorted(steps[frame].items())
    }
    for step, (frame, time) in ends.items():
        box = target.visible[frame].estimate.box
        x, y, width, height = video.clip(box) or box
        yield {
            "frame": step,
            "time": round(time, 6),
            "enabled": step < max(steps[frame]) or step + 1 in ends,  # whether the box goes on
            "rotation": 0,
            "x": round(100 * x / video.width, 6),
            "y": round(100 * y / video.height, 6),
            "width": round(100 * width / video.width, 6),
            "height": round(100 * height / video.height, 6),
        }
