import os
import random
from contextlib import ExitStack
from pathlib import Path, PureWindowsPath

import pytest

from keepsight import InputError
from keepsight.files import (
    Drafts,
    begins_with,
    check_replaceable,
    new_folder,
    safe_name,
    unused_path,
    write_atomically,
)

posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX links, modes or pipes")


def through_a_draft(path, content):
    (drafts := Drafts()).place_for(path).write_bytes(content)
    drafts.finish()


def names(folder):
    return sorted(entry.name for entry in folder.iterdir())


@posix
@pytest.mark.parametrize("write", [write_atomically, through_a_draft])
@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_a_replaced_file_keeps_its_link_and_its_mode(tmp_path, write, mode):
    (file := tmp_path / "file").write_text("old")
    file.chmod(mode)
    (link := tmp_path / "link").symlink_to(file)
    write(link, b"new")
    assert (link.is_symlink(), file.read_text(), file.stat().st_mode & 0o777) == (True, "new", mode)
    assert names(tmp_path) == ["file", "link"]


@posix
@pytest.mark.parametrize("write", [write_atomically, through_a_draft])
def test_a_pipe_is_written_to_and_not_replaced(tmp_path, write):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    check_replaceable(pipe, "a note", begins_with(b"note"))
    write(pipe, b"new")
    assert (os.read(reader, 9), pipe.is_fifo()) == (b"new", True)
    os.close(reader)


def test_only_what_is_empty_or_ours_is_replaceable(tmp_path):
    check_replaceable(file := tmp_path / "file", "a note", begins_with(b"note"))
    for content in ("", "note 1"):
        file.write_text(content)
        check_replaceable(file, "a note", begins_with(b"note"))
    file.write_text("no")
    with pytest.raises(InputError, match="is not a note that Keepsight wrote"):
        check_replaceable(file, "a note", begins_with(b"note"))
    with pytest.raises(InputError, match="is not a report"):
        check_replaceable(tmp_path, "a report", lambda folder: (folder / ".mark").exists())


def test_a_folder_that_a_killed_run_left_counts_as_empty(tmp_path):
    (tmp_path / ".set.k3_x9a1b.partial/content").mkdir(parents=True)
    with new_folder(tmp_path) as folder:
        (folder / "a.txt").touch()
    assert names(tmp_path) == ["a.txt"]


def test_of_two_runs_into_one_folder_the_later_is_refused(tmp_path):
    (stack := ExitStack()).enter_context(new_folder(tmp_path)).joinpath("a.txt").write_text("slow")
    with new_folder(tmp_path) as quick:
        (quick / "a.txt").write_text("quick")
    with pytest.raises(InputError, match="already exists"):
        stack.close()
    assert (names(tmp_path), (tmp_path / "a.txt").read_text()) == (["a.txt"], "quick")


@posix
@pytest.mark.parametrize("name", ["", "new"])
def test_a_new_folder_is_filled_under_the_usual_rights(tmp_path, name):
    """Windows passes a mode of 0o700 on to the files, which keep it when they are moved."""
    (usual := tmp_path / "usual").mkdir()
    (top := tmp_path / "top").mkdir()
    with new_folder(top / name) as folder:
        above = [each for each in (folder, *folder.parents) if each.is_relative_to(top)]
        assert {each.stat().st_mode for each in above} == {usual.stat().st_mode}


def test_any_text_becomes_one_name_in_its_folder(tmp_path):
    rng, pieces = random.Random(0), [*"/\\:. \0\n*a", "..", "C:", "nul", "\udce9", "語" * 45]
    for _ in range(300):
        name = safe_name("".join(rng.choices(pieces, k=rng.randrange(6))))
        assert Path(name).parts == PureWindowsPath(name).parts == (name,)
        assert name.strip(". ") == name
        assert name.split(".")[0] != "nul"
        (tmp_path / f"{name}_time.txt").touch()


@posix
def test_a_broken_link_is_not_an_unused_path(tmp_path):
    (tmp_path / "a.csv").symlink_to(tmp_path / "elsewhere")
    assert unused_path(tmp_path, "a", ".csv") == tmp_path / "a-2.csv"
