"""`keepsight train`."""

import argparse
from pathlib import Path

from keepsight.cli.options import AddParser, add_set
from keepsight.errors import InputError, need_extra

_EXTRA = ("torch", "timm", "onnx", "onnxscript", "safetensors", "scipy")


def add_to(add_parser: AddParser) -> None:
    summary = "train or fine-tune a model on labelled videos and stills"
    parser = add_parser("train", help=summary, description=summary)
    parser.add_argument(
        "data",
        type=Path,
        nargs="+",
        help="folders of labelled data, or the one that holds a recipe's [sources]",
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, help="the run's folder; a run there is resumed"
    )
    parser.add_argument(
        "--from",
        dest="start",
        metavar="MODEL",
        help="go on from a bundled method or a .safetensors checkpoint, not an ImageNet backbone",
    )
    parser.add_argument("--method", help="default, siamrpn, siamfc or cfnet")
    parser.add_argument("--stage", help="for siamfc and cfnet: domains, references or track")
    parser.add_argument("--recipe", type=Path, help="a TOML file of settings and sources")
    parser.add_argument("--pairs", help="how many pairs to train on; short for --set pairs=N")
    parser.add_argument("--sheet", type=Path, help="only draw sample pairs, in this .png or .jpg")
    add_set(parser, "change one of the recipe's settings")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    need_extra("train", "training", *_EXTRA)
    from keepsight.training.recipe import RecipeFile, read_recipe

    file = read_recipe(options.recipe) if options.recipe else RecipeFile()
    short = {key: value for key in ("method", "stage", "pairs") if (value := getattr(options, key))}
    if file.sources and len(options.data) > 1:
        raise InputError(
            f"{options.recipe} lists its sources, so give the one folder that has them"
        )
    named = {options.data[0] / name: share for name, share in file.sources.items()}
    sources = named or dict.fromkeys(options.data)

    from keepsight.training.run import resolve_recipe, save_sheet, train

    recipe = resolve_recipe(file.settings | dict(options.set) | short, options.start)
    if options.sheet:
        save_sheet(sources, options.output, recipe, options.sheet)
    elif model := train(sources, options.output, recipe, options.start):
        use = f"track with it by --method {recipe.method} --weights"
        print(f"Wrote {model}; {'go on by --from' if recipe.stage == 'domains' else use} {model}")
