#!/usr/bin/env bash
# Written for bash 3.2, which macOS ships.
set -eo pipefail

usage() {
    cat <<'EOF'
Usage: ./run_all.sh [COMMAND]

With no command, set up what is missing and reproduce everything.

  run [NOTEBOOK...] [-p NAME VALUE]... [--small] [--publish]
                      run some notebooks, or with other parameters (see: run --help)
  test [ARG...]       run the tests; the arguments go to pytest
  lab [ARG...]        open JupyterLab
  benchmarks [ARG...] time texlib beside its peers, installing them if need be
  scoreboard [JOB...] [--quick]
                      score every job on every data set found, beside its baselines
  setup               only make or update .venv, and compile for this processor

Results go to build/; open build/html/index.html. More in docs/running.md.
EOF
}

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd -P)
venv=$root/.venv

fail() {
    echo "run_all.sh: $*" >&2
    exit 1
}

# Whether requirements.lock has wheels for this interpreter; .ci/versions checks the same ranges.
is_supported() {
    "$1" -c '
import platform, sys, sysconfig

intel_mac = sys.platform == "darwin" and platform.machine() == "x86_64"
usual = sys.implementation.name == "cpython" and not sysconfig.get_config_var("Py_GIL_DISABLED")
sys.exit(not (usual and (3, 11) <= sys.version_info[:2] <= (3, 13 if intel_mac else 14)))' 2>/dev/null
}

other_ways="Or let conda supply Python and the packages:
  conda env create -f environment.yml && conda activate texlib && ./run_all.sh"

# Sets $python to the active interpreter if it has this checkout and the tools.
# An active .venv is left to use_venv, which keeps it in step with the lock file.
use_active() {
    probe='
import sys
from importlib.util import find_spec
from pathlib import Path

root = Path(sys.argv[1])
tools = "hypothesis jupyterlab latex2mathml nbconvert papermill pytest".split()
ours = root.samefile(Path(find_spec("texlib").origin).parents[1])
if not (ours and all(map(find_spec, tools))) or Path(sys.prefix).resolve() == root / ".venv":
    sys.exit(1)
print(sys.executable)'
    for name in python python3; do
        python=$("$name" -P -c "$probe" "$root" 2>/dev/null) && return
    done
    return 1
}

create_venv() {
    for name in python3 python python3.14 python3.13 python3.12 python3.11; do
        if is_supported "$name"; then
            "$name" -m venv --clear "$venv" ||
                fail "$name could not make .venv. On Debian or Ubuntu, install python3-venv."
            return
        fi
    done
    fail "the pinned packages need Python 3.11 to 3.14 (to 3.13 on an Intel Mac), and none is on PATH.
Install python3.13 beside the one you have: from python.org, or with 'uv python install 3.13'.
$other_ways"
}

use_venv() {
    python=$venv/bin/python
    is_supported "$python" || create_venv
    # The stamp is written last, so an interrupted installation is taken up again.
    stamp="$root $(cat "$root/requirements.lock" "$root/pyproject.toml" | cksum)"
    [ "$(cat "$venv/stamp" 2>/dev/null)" = "$stamp" ] && return
    echo "Installing requirements.lock into $venv; the first time takes a few minutes." >&2
    rm -f "$venv/stamp"
    "$python" -m pip --version >/dev/null 2>&1 || "$python" -m ensurepip >/dev/null 2>&1 || create_venv
    "$python" -m pip install --quiet --only-binary :all: --requirement "$root/requirements.lock" &&
        "$python" -m pip install --quiet --no-deps --editable "$root" ||
        fail "the installation failed (see above). If the network failed, the same command resumes it.
If pip found no matching distribution while online, this system is too old or too rare for the pinned wheels,
and trying again will not help. Install the project into an environment of your own, and activate that:
  pip install --editable '.[notebooks,dask,test]'
$other_ways"
    echo "$stamp" >"$venv/stamp"
}

install_peers() {
    "$python" -c 'import cv2, faiss, mahotas' 2>/dev/null && return
    if [ "$python" = "$venv/bin/python" ]; then
        set -- --constraint requirements.lock
    fi
    "$python" -m pip install --quiet "$@" --editable '.[benchmarks]'
}

command=${1:-run}
[ $# -eq 0 ] || shift
case $command in
    -h | --help | help) usage; exit ;;
    setup) use_venv; exec "$python" -P -m texlib.experiments.compiling ;;
    run | test | lab | benchmarks | scoreboard) use_active || use_venv ;;
    *) usage >&2; fail "unknown command '$command'" ;;
esac

export TEXLIB_DATA=${TEXLIB_DATA:-$root/data}
case $TEXLIB_DATA in
    /*) ;;
    "~/"*) TEXLIB_DATA=$HOME/${TEXLIB_DATA#??} ;;
    *) TEXLIB_DATA=$PWD/$TEXLIB_DATA ;;
esac

# Notebooks run in the caller's folder, so that relative paths mean what they appear to.
[ "$command" = run ] || cd "$root"
case $command in
    run) exec "$python" -P -m texlib.experiments.runner "$@" ;;
    test) exec "$python" -m pytest "$@" ;;
    benchmarks) install_peers; exec "$python" benchmarks/run.py "$@" ;;
    scoreboard) exec "$python" benchmarks/scoreboard.py "$@" ;;
    lab)
        # This environment's kernel comes before any the user has under the same name.
        prefix=$("$python" -c 'import sys; print(sys.prefix)')
        export JUPYTER_PATH=$prefix/share/jupyter${JUPYTER_PATH:+:$JUPYTER_PATH}
        export PATH=$prefix/bin:$PATH
        export TEXLIB_FIGURES=$root/build/figures TEXLIB_OUTPUT=$root/build/output
        mkdir -p "$TEXLIB_FIGURES" "$TEXLIB_OUTPUT"
        exec "$python" -m jupyterlab "$@"
        ;;
esac
