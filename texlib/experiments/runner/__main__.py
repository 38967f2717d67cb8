"""The command line: run notebooks in a staging folder, and keep the results if all succeed."""

import argparse
import os
import shutil
import sys
from pathlib import Path

import nbformat

from ..._core.files.writing import scratch_folder
from . import data, export, findings, notebooks, site

GENERATED = {".csv", ".jpg", ".pdf", ".png", ".svg"}


def parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run_all.sh run", description="Run notebooks into build/.")
    add = parser.add_argument
    add("names", nargs="*", metavar="NOTEBOOK", help="a path, or a unique part of a name (default: all)")
    add("-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"), help="set a parameter")
    add("--small", action="store_true", help="use each notebook's quick settings")
    add("--publish", action="store_true", help="also write the named ones to notebooks/ and figures/")
    add("--root", type=Path, default=Path(__file__).parents[3], help="the checkout (default: this one)")
    return parser.parse_intermixed_args(argv)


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
    offline = os.getenv("TEXLIB_OFFLINE", "0")
    declared = {
        path: source.metadata.get("texlib", {}).get("datasets", []) for path, source in sources.items()
    }
    # A notebook that is given the user's own folder needs none of ours.
    status = data.prepare({path: [] if parameters[path].get("folder") else declared[path] for path in paths})
    notices = {name: text for each in status.values() for name, text in each.notices.items()}
    if args.publish and notices:
        raise ValueError("\n".join(["--publish needs the real data, unchanged.", *notices.values()]))
    altered = {path.name for path in paths if args.small or parameters[path] or status[path].notices}
    everything = set(paths) == set(folder.glob("*.ipynb"))
    publish = standard and not notices and (everything or args.publish)

    (build / "output").mkdir(parents=True, exist_ok=True)
    with scratch_folder(build) as temporary:
        results, public = Path(temporary, "build"), Path(temporary, "public")
        for name in results / "figures", results / "notebooks", public / "notebooks":
            name.mkdir(parents=True)
        os.environ.pop("MPLBACKEND", None)  # any other back end would leave the plots out
        os.environ.update(TEXLIB_FIGURES=str(results / "figures"), TEXLIB_OUTPUT=str(build / "output"))
        for number, path in enumerate(paths, 1):
            label = f"[{number}/{len(paths)}] {path.stem}"
            # Other parameters may need more images than are declared, but what has failed is not tried again.
            os.environ["TEXLIB_OFFLINE"] = offline if parameters[path] and status[path].complete else "1"
            executed = notebooks.execute(sources[path], path.name, parameters[path], label)
            findings.qualify(executed, path.name, altered, status[path].notices.values())
            executed.metadata.texlib_run = {
                "notices": status[path].notices,
                "parameters": [f"{name} = {value!r}" for name, value in parameters[path].items()],
            }
            nbformat.write(executed, results / "notebooks" / path.name)
            nbformat.write(export.published(executed), public / "notebooks" / path.name)
        shutil.copytree(results / "figures", public / "figures")

        if everything:
            for part in "figures", "html", "notebooks":
                shutil.rmtree(build / part, ignore_errors=True)
        move_files(results, build)
        index = site.write(root, [path.name for path in paths])
        print(*notices.values(), f"Results: {index}", sep="\n")
        if not publish:
            print("notebooks/ and figures/ are unchanged: only a full run on the published data writes them.")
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
