"""The searches that find and follow distractors outside the target's own crop."""

from keepsight.core.box import Box
from keepsight.core.frame import Frame
from keepsight.core.taken import Taken
from keepsight.methods.default.candidates import ScoreMap
from keepsight.methods.default.distractors import Distractors
from keepsight.methods.default.search import Searcher

_FIRST_TILES = 25
_TILE_EVERY = 24  # frames
_SEARCHES, _SAVED = 0.5, 4.0  # for each frame on average, and how many may be saved up


class Survey:
    """Searches the tiles around the first box at once, and then makes at most a search a frame."""

    def __init__(
        self, searcher: Searcher, distractors: Distractors, frame: Frame, box: Box
    ) -> None:
        self._searcher, self._distractors = searcher, distractors
        self._tiles, self._tile_size = searcher.tiles(frame, box), box.size
        self._since_tile, self._budget = 0, _SAVED
        for tile in self._tiles.nearest(_FIRST_TILES):
            self._take(searcher.search_tile(frame, tile), [box], sure=True)
            distractors.limit(box)

    def update(self, frame: Frame, box: Box, taken: Taken, *, visible: bool, sure: bool) -> None:
        """Search for the distractor that is due, or search a tile for new ones.

        `box` is the target's, and `sure` says that it is in view beyond doubt.
        """
        searcher, scores = self._searcher, None
        self._since_tile += 1
        self._budget = min(self._budget + _SEARCHES, _SAVED)
        if sure and self._since_tile >= _TILE_EVERY:
            self._since_tile = 0
            if not 0.7 < self._tile_size / box.size < 1.4:
                self._tiles, self._tile_size = searcher.tiles(frame, box), box.size
            scores = searcher.search_tile(frame, Box.around(*self._tiles.next().centre, *box[2:]))
        elif self._budget >= 1 and (due := self._distractors.due(box)):
            self._budget -= 1
            size = searcher.small if due.wait > 4 and not due.misses else searcher.middle
            scores = searcher.search(frame, size, due.box)
        if scores:
            self._take(scores, taken.within(scores.region) + [box] * visible, sure=sure)
        self._distractors.limit(box)

    def _take(self, scores: ScoreMap, known: list[Box], *, sure: bool) -> None:
        self._distractors.apply(self._distractors.match(scores, known), known, sure=sure)
