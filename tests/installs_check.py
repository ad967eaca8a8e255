"""Install Keepsight as users do, outside the checkout, and track with each installation.

usage: python tests/installs_check.py WHEEL

Run it with the Python of `.python-version`. It needs pip, git, uv and xvfb-run, and takes the git
URL's copy from the last commit.
"""

import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

REPOSITORY = f"git+{Path(__file__).resolve().parents[1].as_uri()}"
OPENCV = [
    f"opencv-{contrib}python{headless}"
    for contrib, headless in product(("", "contrib-"), ("", "-headless"))
]
BOX = "67,158,76,43"

BESIDE_OPENCV = """
import sys
if sys.argv[1] == "cv2":
    import cv2
import keepsight
frames = iter(keepsight.read_video("keepsight-demo/demo-clip.mp4"))
tracker = keepsight.Tracker(frame := next(frames), ({box}))
import cv2
assert tracker.update(next(frames)).status == "tracking"
assert cv2.__version__.startswith("{major}."), cv2.__version__
assert hasattr(cv2, "TrackerCSRT") == {contrib}
if {gui}:
    cv2.imshow("Keepsight", frame)
    cv2.waitKey(20)
    assert cv2.getWindowImageRect("Keepsight")[2] > 0
"""


class Environment:
    def __init__(self, folder):
        self.folder, self.home = folder, Path(tempfile.mkdtemp(dir=folder))
        self.python = self.home / "bin/python"
        self.run("uv", "venv", "--quiet", "--python", sys.executable, self.home)

    def run(self, *command, status=0, timeout=600):
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=timeout
        )
        assert done.returncode == status, f"{command}\n{done.stdout}{done.stderr}"
        return done.stdout + done.stderr

    def uv(self, verb, *arguments):
        return self.run("uv", "pip", verb, "--quiet", "--python", self.python, *arguments)

    def pip(self, *arguments):
        pip = [sys.executable, "-m", "pip", "--python", self.python]
        self.run(*pip, "install", "--quiet", "--no-compile", *arguments)

    def keepsight(self, *arguments, status=0):
        return self.run(self.home / "bin/keepsight", *arguments, status=status)

    def check_tracking(self, label):
        clip = ["keepsight-demo/demo-clip.mp4", "--box", BOX, "--frames", "0-29"]
        rows = self.keepsight("track", *clip, "--render", self.home / "track.mp4")
        assert rows.count(",tracking,") == 30, rows
        print("ok:", label, flush=True)


def check_base(plain):
    """The base installation is small, and says what each further feature needs."""
    plain.keepsight("demo")
    assert (plain.folder / "keepsight-demo/demo-track.csv").read_text().count(",tracking,") >= 170
    assert list(plain.home.glob("lib/*/site-packages/keepsight/annotate/page/index.html"))
    names = plain.run("uv", "pip", "freeze", "--python", plain.python).split()
    assert not [name for name in names if name.startswith(("opencv", "torch"))]
    clip = "keepsight-demo/demo-clip.mp4"
    for advice, command in {
        '".[annotate]"': ["annotate", clip],
        '".[train]"': ["train", ".", "-o", "run"],
        '".[dask]"': ["batch", "table.csv", "-o", "out", "--scheduler", "127.0.0.1:1"],
        "onnxruntime-gpu": ["track", clip, "--box", BOX, "--device", "cuda"],
    }.items():
        (line,) = plain.keepsight(*command, status=1).splitlines()
        assert f"pip install {advice}" in line, line


def check_opencv(environment, name, major):
    environment.uv("install", f"{name}=={major}.*")
    gui = "headless" not in name
    script = BESIDE_OPENCV.format(box=BOX, major=major, contrib="contrib" in name, gui=gui)
    for first in ("cv2", "keepsight"):
        command = ["timeout", "60", environment.python, "-c", script, first]
        environment.run(*["xvfb-run", "--auto-servernum"] * gui, *command)
    environment.uv("uninstall", name)
    print(f"ok: beside {name} {major}.x, imported before and after", flush=True)


def main(wheel):
    wheel = Path(wheel).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        (plain := Environment(Path(scratch))).pip(wheel)
        check_base(plain)
        plain.check_tracking("pip, from the wheel")

        (environment := Environment(plain.folder)).pip(REPOSITORY)
        environment.check_tracking("pip, from a git URL")
        environment = Environment(plain.folder)
        environment.uv("install", "--resolution", "lowest-direct", wheel, *requirements(plain))
        environment.check_tracking("uv, from the wheel, with the oldest dependencies")
        (environment := Environment(plain.folder)).uv("install", "--compile-bytecode", REPOSITORY)
        environment.check_tracking("uv, from a git URL")

        for name, major in product(OPENCV, (4, 5)):
            check_opencv(environment, name, major)


def requirements(environment):
    script = "from importlib.metadata import requires; print(*requires('keepsight'), sep='\\n')"
    lines = environment.run(environment.python, "-c", script).splitlines()
    return [line for line in lines if "extra ==" not in line]


if __name__ == "__main__":
    main(*sys.argv[1:])
