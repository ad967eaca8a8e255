"""A picture file with several pages: a TIFF stack, or an animated GIF, PNG or WebP."""

from collections.abc import Iterator
from contextlib import closing, suppress
from fractions import Fraction
from functools import cached_property, partial
from pathlib import Path

from keepsight.errors import InputError
from keepsight.video.pictures import PictureFile
from keepsight.video.video import Outline, Page, PictureVideo


class Pages(PictureVideo):
    def __init__(self, path: Path) -> None:
        self.files, self.name = [path], path.name
        with closing(PictureFile(path)) as file:
            self._indices, self.fault = file.pages()
            self._animated, self.count = file.is_animation, len(self._indices)
            if self._animated and self.count > 1:
                file.read(self._indices[0])  # WebP states a delay only then
                self.rate = 1000 / Fraction(file.delay).limit_denominator(1000)

    def _pages(self, start: int) -> Iterator[Page]:
        milliseconds = 0.0
        with closing(PictureFile(self.files[0])) as file:
            # An animation's page is drawn over those before it.
            for number in range(0 if self._animated else start, len(self._indices)):
                time = milliseconds / 1000 if self._animated else None
                yield number, time, partial(file.read, self._indices[number])
                milliseconds += file.delay

    def outline(self) -> Outline:
        outline = super().outline()
        return outline._replace(times=self._times, keyframes=[0]) if self._animated else outline

    @cached_property
    def _times(self) -> list[float | None]:
        times = []
        for _, time, decode in self._pages(0):
            with suppress(InputError):
                decode()  # which reads the page's delay
            times.append(time)
        return times
