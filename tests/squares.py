"""Footage whose frames say their own number, and a tracker that is never wrong about it."""

import av
import numpy as np
from helpers import write_video

from keepsight import Box, Estimate, Status

OLD_TRACK = "frame,time,target,x,y,width,height,angle,confidence,status,given\n0,,a,1,1,9,9,,1,,1\n"
SIZE = 160, 96
SHORT_GOP = {"crf": "14", "g": "12", "bf": "2", "sc_threshold": "0", "preset": "veryfast"}


def square_at(number):
    return Box(30 + number, 40, 20, 20)


def squares(count=60):
    """A white square that moves a pixel a frame over a dim texture."""
    texture = np.random.default_rng(0).integers(20, 90, (12, 20, 3), np.uint8)
    frames = [texture.repeat(8, 0).repeat(8, 1) for _ in range(count)]
    for number, frame in enumerate(frames):
        frame[40:60, 30 + number : 50 + number] = 255
    return frames


def write_squares(path, count=60, **how):
    return write_video(path, squares(count), **{"options": SHORT_GOP} | how)


def find_square(pixels):
    rows, columns = np.nonzero(pixels[..., 1] > 170)
    return Box.bounding([(columns.min(), rows.min()), (columns.max() + 1, rows.max() + 1)])


def damage(path, ordinal):
    """Overwrite one packet."""
    with av.open(path) as container:
        packet = list(container.demux())[ordinal]
    content = bytearray(path.read_bytes())
    content[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    path.write_bytes(content)
    return path


class Finders:
    """Starts trackers that find the square, and keeps what each was shown."""

    def __init__(self, turn=None):
        self.trackers, self.turn = [], turn

    def __call__(self, frame, box, **_):
        self.trackers.append(tracker := _Finder(frame, self.turn))
        return tracker

    @property
    def seen(self):
        return sorted(number for tracker in self.trackers for number in tracker.numbers[1:])


class _Finder:
    identity = None

    def __init__(self, frame, turn):
        self.numbers, self.times, self._turn = [find_square(frame).x - 30], [], turn

    def update(self, frame, *, time):
        box = find_square(frame)
        self.numbers.append(box.x - 30)
        self.times.append(time)
        angle = self._turn and self._turn * (self.numbers[-1] - self.numbers[0])
        return Estimate(box, 0.9, Status.TRACKING, angle)
