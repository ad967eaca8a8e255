"""The labels file: an SQLite database, in which each change is one transaction.

docs/formats.md describes it.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from keepsight.core.box import Box
from keepsight.core.estimate import Estimate, Status
from keepsight.errors import InputError
from keepsight.files import fingerprint
from keepsight.formats.track_file import Row
from keepsight.jobs.merging import PassResult
from keepsight.jobs.pipeline import Pipeline
from keepsight.jobs.planning import Origin
from keepsight.jobs.targets import Target
from keepsight.tracker import TrackerConfig
from keepsight.video.video import Video

FORMAT_VERSION = 2

_APPLICATION = int.from_bytes(b"Keep")
_MOST_VERSIONS = 200
_TABLES = (  # `legs` is this format's name for passes
    "labels (video TEXT NOT NULL, version INTEGER NOT NULL)",
    "versions (id INTEGER PRIMARY KEY, targets TEXT NOT NULL)",
    "legs (id INTEGER PRIMARY KEY, origin TEXT UNIQUE NOT NULL, reached INTEGER NOT NULL)",
    "estimates (leg INTEGER REFERENCES legs ON DELETE CASCADE, frame INTEGER, x REAL, y REAL,"
    " width REAL, height REAL, confidence REAL, status TEXT, angle REAL,"
    " PRIMARY KEY (leg, frame)) WITHOUT ROWID",
)
_MIGRATIONS = {1: "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)"}
"""What takes each format version to the next. `_TABLES` are those of version 1."""


class SavedTarget(Target):
    """A target, with what only a labels file keeps of it.

    Args:
        export_id: its id in the labels that it came from.
        accepted: the frames and lowest confidence of each doubtful range that the user accepted.
    """

    def __init__(
        self,
        *arguments: Any,
        export_id: int | None = None,
        accepted: Iterable[tuple[range, float]] = (),
        **keywords: Any,
    ) -> None:
        super().__init__(*arguments, **keywords)
        self.export_id, self.accepted = export_id, frozenset(accepted)

    @staticmethod
    def of(target: Target) -> SavedTarget:
        return target if isinstance(target, SavedTarget) else SavedTarget(**vars(target))

    def but(self, **changes: Any) -> SavedTarget:
        """A copy, with these arguments changed."""
        return SavedTarget(**vars(self) | changes)


type Targets = Mapping[int, SavedTarget]
"""By an id that stays the same when a target is renamed."""


class Store:
    """An open labels file, locked against other servers. For one thread at a time.

    With `copy`, the file is only read, and any change is made to a copy in memory.
    """

    def __init__(self, path: Path, video: Video, *, copy: bool = False) -> None:
        self.path, place = path, ":memory:" if copy else path.absolute()
        try:
            self._db = sqlite3.connect(
                place, timeout=0, isolation_level=None, check_same_thread=False
            )
        except sqlite3.Error as error:
            raise InputError(f"cannot write {path}; choose another place with --labels") from error
        try:
            if copy:
                self._copy()
            self._open(fingerprint(video.files))
        except BaseException:
            self._db.close()
            raise

    def _copy(self) -> None:
        address = f"{self.path.absolute().as_uri()}?mode=ro"
        with self._errors(), closing(sqlite3.connect(address, timeout=0, uri=True)) as file:
            file.execute("PRAGMA schema_version")  # fails on a lock, for which `backup` would wait
            file.backup(self._db)

    def _open(self, footage: str) -> None:
        with self._errors():
            self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
            self._db.execute("PRAGMA foreign_keys = ON")
        with self._transaction() as db:
            if not self.path.stat().st_size:
                for table in _TABLES:
                    db.execute(f"CREATE TABLE {table}")
                db.execute("INSERT INTO labels VALUES (?, 0)", [footage])
                db.execute("INSERT INTO versions VALUES (0, '[]')")
                db.execute(f"PRAGMA application_id = {_APPLICATION}")
                db.execute("PRAGMA user_version = 1")
            if self._value("PRAGMA application_id") != _APPLICATION:
                raise InputError(f"{self.path} is not a labels file from `keepsight annotate`")
            if (version := self._value("PRAGMA user_version")) > FORMAT_VERSION:
                raise InputError(
                    f"{self.path} has format version {version}, which needs a newer Keepsight"
                )
            if not self._value("SELECT count(*) FROM labels WHERE video = ?", footage):
                raise InputError(
                    f"{self.path} holds the labels of other footage; name a new file with --labels"
                )
            for older in range(max(version, 1), FORMAT_VERSION):
                db.execute(_MIGRATIONS[older])
                db.execute(f"PRAGMA user_version = {older + 1}")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise InputError(f"{self.path} is open in another `keepsight annotate`") from error
            raise InputError(f"cannot use the labels file {self.path}: {error}") from error

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._errors(), self._db:
            self._db.execute("BEGIN EXCLUSIVE")
            yield self._db

    def _value(self, query: str, *values: object) -> int:
        return self._db.execute(query, values).fetchone()[0]

    def settings(self) -> dict[str, Any]:
        """What holds for all versions: `class_numbers`, `method` and `source`, if they are set."""
        with self._errors():
            rows = self._db.execute("SELECT name, value FROM settings")
            return {name: json.loads(value) for name, value in rows}

    def save_settings(self, **settings: object) -> None:
        with self._transaction() as db:
            rows = [(name, json.dumps(value)) for name, value in settings.items()]
            db.executemany("REPLACE INTO settings VALUES (?, ?)", rows)

    def targets(self) -> Targets:
        with self._errors():
            (text,) = self._db.execute(
                "SELECT targets FROM versions, labels WHERE id = version"
            ).fetchone()
        return {
            each["id"]: SavedTarget(
                each["name"],
                {frame: box for frame, *box in each["boxes"]},
                absent=[range(first, last + 1) for first, last in each["absent"]],
                category=each["class"],
                export_id=each.get("export_id"),
                accepted=[(range(a, b + 1), lowest) for a, b, lowest in each.get("accepted", ())],
            )
            for each in json.loads(text)
        }

    def save(self, targets: Mapping[int, Target]) -> None:
        """Add a version after the present one, in place of any that were undone."""
        with self._transaction() as db:
            version = self._value("SELECT version FROM labels") + 1
            db.execute(
                "DELETE FROM versions WHERE id >= ? OR id < ?", [version, version - _MOST_VERSIONS]
            )
            db.execute(
                "INSERT INTO versions VALUES (?, ?)", [version, json.dumps(described(targets))]
            )
            db.execute("UPDATE labels SET version = ?", [version])

    def can_move(self, step: int) -> bool:
        return bool(
            self._value("SELECT count(*) FROM versions, labels WHERE id = version + ?", step)
        )

    def move(self, step: int) -> None:
        """Undo with -1, and redo with 1."""
        with self._transaction() as db:
            if self.can_move(step):
                db.execute("UPDATE labels SET version = version + ?", [step])

    def load_result(self, origin: Origin) -> PassResult:
        """Whatever was tracked from this origin before."""
        with self._errors():
            query = "SELECT id, reached FROM legs WHERE origin = ?"
            if not (found := self._db.execute(query, [_key(origin)]).fetchone()):
                return PassResult.empty(origin)
            result = PassResult(found[1])
            rows = self._db.execute("SELECT * FROM estimates WHERE leg = ?", found[:1])
            for _, frame, *box, confidence, status, angle in rows:
                result.estimates[frame] = Estimate(Box(*box), confidence, Status(status), angle)
            return result

    def save_results(
        self, results: Mapping[Origin, PassResult], new: Mapping[Origin, Iterable[int]]
    ) -> None:
        """Save each pass's estimates for the frames that are `new` since it was last saved."""
        with self._transaction() as db:
            for origin, frames in new.items():
                key, result = _key(origin), results[origin]
                db.execute("INSERT OR IGNORE INTO legs VALUES (NULL, ?, 0)", [key])
                db.execute("UPDATE legs SET reached = ? WHERE origin = ?", [result.reached, key])
                number = self._value("SELECT id FROM legs WHERE origin = ?", key)
                rows = (_row(number, n, e) for n in frames if (e := result.estimates.get(n)))
                db.executemany("REPLACE INTO estimates VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def keep_results(self, origins: Iterable[Origin]) -> None:
        """Delete the results of all other passes."""
        keys = set(map(_key, origins))
        with self._transaction() as db:
            stale = [row for row in db.execute("SELECT origin FROM legs") if row[0] not in keys]
            db.executemany("DELETE FROM legs WHERE origin = ?", stale)

    def close(self) -> None:
        self._db.close()


class Saved(NamedTuple):
    """What a labels file holds."""

    targets: Targets
    rows: list[Row]  # as far as they were tracked
    class_numbers: dict[str, int]


def read_saved(path: Path, video: Video) -> Saved:
    """Read a labels file, and leave it as it is."""
    times = video.outline().times
    with closing(Store(path, video, copy=True)) as store:
        targets, settings = store.targets(), store.settings()
        pipeline = Pipeline(video, TrackerConfig.of())
        pipeline.plan(targets, range(len(times)), store.load_result)
    rows = rows_of(pipeline, times, exclusive=settings.get("method") == "default")
    return Saved(targets, rows, settings.get("class_numbers", {}))


def rows_of(
    pipeline: Pipeline, times: Sequence[float | None], *, exclusive: bool = True
) -> list[Row]:
    """The rows that a pipeline has so far, by frame."""
    rows, tracks = [], pipeline.tracks.values()
    for frame, time in enumerate(times):
        here = [row for track in tracks if (row := track.row(frame, time))]
        rows += pipeline.exclusive(here) if exclusive and not all(r.given for r in here) else here
    return rows


def described(targets: Mapping[int, Target]) -> list[dict[str, object]]:
    """The targets as JSON values, for the file and for the page."""
    return [
        {
            "id": number,
            "name": target.name,
            "class": target.category,
            "boxes": [[frame, *box] for frame, box in target.boxes.items()],
            "absent": [[each[0], each[-1]] for each in target.absent],
            "export_id": target.export_id,
            "accepted": sorted([each[0], each[-1], lowest] for each, lowest in target.accepted),
        }
        for number, target in zip(targets, map(SavedTarget.of, targets.values()), strict=True)
    ]


def _row(pass_id: int, frame: int, estimate: Estimate) -> tuple[object, ...]:
    numbers = map(float, (*estimate.box, estimate.confidence))
    angle = None if estimate.angle is None else float(estimate.angle)
    return pass_id, frame, *numbers, estimate.status.value, angle


def _key(origin: Origin) -> str:
    skipped = [[each[0], each[-1]] for each in origin.skipped]
    return json.dumps([origin.target, origin.frame, origin.box, origin.step, skipped])
