"""Set up `.venv` with all that the tests need, and run them. Arguments go to pytest."""

import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def set_up() -> None:
    project, stamp = (ROOT / "pyproject.toml").read_text(), ROOT / ".venv" / "installed.toml"
    if stamp.exists() and stamp.read_text() == project:
        return
    venv.create(ROOT / ".venv", with_pip=True)
    groups = tomllib.loads(project)["dependency-groups"]
    install = [PYTHON, "-m", "pip", "install", "--quiet", "--no-compile"]
    subprocess.run(
        [*install, "--editable", ".[annotate,dask,train]", *groups["dev"]], cwd=ROOT, check=True
    )
    subprocess.run([*install, "--no-deps", *groups["without-deps"]], check=True)
    stamp.write_text(project)


if __name__ == "__main__":
    set_up()
    sys.exit(subprocess.call([PYTHON, "-m", "pytest", *sys.argv[1:]], cwd=ROOT))
