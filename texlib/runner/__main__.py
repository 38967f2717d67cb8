"""The command line: run notebooks in a staging folder, and keep the results if all succeed."""

import argparse
import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat

from texlib import datasets
from texlib.runner import export, notebooks

GENERATED = {".csv", ".jpg", ".pdf", ".png", ".svg"}


def parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run_all.sh run", description="Run notebooks into build/.")
    add = parser.add_argument
    add("names", nargs="*", metavar="NOTEBOOK", help="a path, or a unique part of a name (default: all)")
    add("-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="set a parameter")
    add("--small", action="store_true", help="use each notebook's quick settings")
    add("--publish", action="store_true", help="also write the named ones to notebooks/ and figures/")
    add("--root", type=Path, default=Path(__file__).parents[2], help="the checkout (default: this one)")
    return parser.parse_intermixed_args(argv)


def fetch(names: set[str]) -> dict[str, str]:
    """Fetch each data set, and return a notice for each that cannot be had."""
    notices = {}
    for name in sorted(names):
        try:
            datasets.fetch(name)
        except datasets.DatasetUnavailable as error:
            notices[name] = f"Built-in images stand in for the data set '{name}'. {error}"
    return notices


def move_files(source: Path, target: Path) -> None:
    for file in [path for path in source.rglob("*") if path.is_file()]:
        destination = target / file.relative_to(source)
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(file, destination)


def run(args: argparse.Namespace) -> None:
    root = args.root.resolve()
    build, folder = root / "build", root / "notebooks"
    paths = notebooks.select(args.names, folder)
    sources = {path: nbformat.read(path, as_version=4) for path in paths}
    originals = {path: path.read_bytes() for path in paths}
    parameters = notebooks.parameters(sources, dict(args.p), args.small)
    standard = not (args.p or args.small) and all(path.parent == folder for path in paths)
    if args.publish and not standard:
        raise ValueError("--publish takes only notebooks in notebooks/, without -p or --small")

    os.environ["TEXLIB_DATA"] = str(Path(os.getenv("TEXLIB_DATA") or root / "data").expanduser().absolute())
    needs = {path: sources[path].metadata.get("texlib", {}).get("datasets", []) for path in paths}
    missing = fetch({name for names in needs.values() for name in names})
    if args.publish and missing:
        raise ValueError("\n".join(["--publish needs the real data.", *missing.values()]))
    everything = set(paths) == set(folder.glob("*.ipynb"))
    publish = standard and not missing and (everything or args.publish)

    (build / "output").mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="staging-", dir=build) as temporary:
        results, public = Path(temporary, "build"), Path(temporary, "public")
        for name in results / "figures", results / "notebooks", results / "html", public / "notebooks":
            name.mkdir(parents=True)
        os.environ.pop("MPLBACKEND", None)  # any other back end would leave the plots out
        os.environ.update(
            TEXLIB_OFFLINE="1", TEXLIB_FIGURES=str(results / "figures"), TEXLIB_OUTPUT=str(build / "output")
        )
        for number, path in enumerate(paths, 1):
            label = f"[{number}/{len(paths)}] {path.stem}"
            executed = notebooks.execute(sources[path], path.name, parameters[path], label)
            export.add_notices(executed, [missing[name] for name in needs[path] if name in missing])
            nbformat.write(executed, results / "notebooks" / path.name)
            (results / "html" / f"{path.stem}.html").write_text(export.page(executed), encoding="utf-8")
            nbformat.write(export.published(executed), public / "notebooks" / path.name)
        shutil.copytree(results / "figures", public / "figures")

        if everything:
            for part in results.iterdir():
                shutil.rmtree(build / part.name, ignore_errors=True)
        move_files(results, build)
        (build / "html" / "index.html").write_text(export.index(build / "notebooks"), encoding="utf-8")
        print(*missing.values(), f"Results: {build / 'html' / 'index.html'}", sep="\n")
        if not publish:
            print("notebooks/ and figures/ are unchanged: only a full run on the real data writes them.")
            return
        if edited := [path.name for path in paths if path.read_bytes() != originals[path]]:
            raise ValueError(f"{', '.join(edited)} changed during the run, so nothing was published")
        old = [file for file in root.glob("figures/**/*") if everything and file.suffix in GENERATED]
        stale = [file for file in old if not (public / file.relative_to(root)).exists()]
        move_files(public, root)
        for file in stale:
            file.unlink()
        print("Updated notebooks/ and figures/.")


def main(argv: list[str] | None = None) -> None:
    try:
        run(parse(argv))
    except (ValueError, OSError, notebooks.CellFailed) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)


if __name__ == "__main__":
    main()
