"""Which parts of the second paper help, in short and equal runs from an ImageNet backbone."""

import argparse
from dataclasses import replace
from pathlib import Path

from papers import gain

import keepsight
from keepsight.evaluation.report.style import terminal_table
from keepsight.training.recipe import Recipe, read_recipe
from keepsight.training.run import train

RECIPE = Path(__file__).parents[1] / "recipes" / "cfnet.toml"
EVERY_SCALE = {"scale_every": 1}
RUNS = {  # method, preset, stage, and whether it starts from the pre-training
    "siamfc shallow": ("siamfc", "shallow", "track", False),
    "cfnet shallow": ("cfnet", "shallow", "track", False),
    "siamfc deep": ("siamfc", "mobile", "track", False),
    "cfnet deep": ("cfnet", "mobile", "track", False),
    "pre-trained": ("cfnet", "mobile", "track", True),
    "pre-trained, references": ("cfnet", "mobile", "references", True),
}
COMPARED = [
    ("cfnet shallow", "siamfc shallow"),
    ("cfnet deep", "siamfc deep"),
    ("cfnet shallow", "siamfc deep"),
    ("pre-trained", "cfnet deep"),
    ("pre-trained, references", "pre-trained"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the recipe's sources")
    parser.add_argument("sequences", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, help="for runs and the report")
    parser.add_argument("--pairs", type=int, default=1600, help="in each run")
    options = parser.parse_args()

    file = read_recipe(RECIPE)
    sources = {options.data / name: share for name, share in file.sources.items()}
    short = replace(Recipe(**file.settings), pairs=options.pairs)

    def trained(name: str, recipe: Recipe, start: Path | None) -> Path:
        folder = options.output / name
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "packs").exists():  # one set of packs serves every run
            (options.output / "packs").mkdir(exist_ok=True)
            (folder / "packs").symlink_to("../packs")
        return train(sources, folder, recipe, start and str(start))

    domains = trained("domains", replace(short, stage="domains", pairs=12_800, batch=128), None)
    entrants = {}
    for name, (method, preset, stage, pretrained) in RUNS.items():
        recipe = replace(short, method=method, preset=preset, stage=stage)
        model = trained(name, recipe, domains if pretrained else None)
        entrants[name] = keepsight.Entrant.of_method(method, weights=model, settings=EVERY_SCALE)
    report = options.output / "report"
    scores = keepsight.evaluate(options.sequences, entrants, output=report, workers=1)
    print(terminal_table(scores), *(gain(scores, *pair) for pair in COMPARED), sep="\n")


if __name__ == "__main__":
    main()
