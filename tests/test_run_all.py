import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "run_all.sh"


def call(script, *args, cwd, path):
    command = [shutil.which("bash"), script, *args]
    return subprocess.run(command, cwd=cwd, env=os.environ | {"PATH": path}, capture_output=True, text=True)


def test_active_environment_is_used_from_any_folder(tmp_path):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    result = call(SCRIPT, "run", "no such notebook", cwd=tmp_path, path=path)
    assert result.returncode == 1
    assert "'no such notebook' matches 0 notebooks" in result.stderr


def test_missing_python_is_explained(tmp_path):
    folder = tmp_path / "with space"
    folder.mkdir()
    (tmp_path / "dirname").symlink_to(shutil.which("dirname"))
    result = call(shutil.copy(SCRIPT, folder), cwd=tmp_path, path=str(tmp_path))
    assert result.returncode == 1
    assert "Python 3.11 to 3.14" in result.stderr


def fake_python(folder, name, version, system="linux", machine="x86_64"):
    """This interpreter, claiming to be another. It reports a request for an environment, and refuses it."""
    claim = f"import platform, sys, sysconfig; sysconfig.get_config_vars(); sys.version_info = {version}"
    claim += f"; sys.platform = '{system}'; platform.machine = lambda: '{machine}'"
    script = (
        f'[ "$1" = -c ] && exec "{sys.executable}" -c "{claim}$2"\n[ "$2" = venv ] && echo {name}\nexit 1'
    )
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


@pytest.mark.parametrize(
    ("default", "chosen"),
    [
        (((3, 14),), "python3"),
        (((3, 15),), "python3.12"),
        (((3, 10),), "python3.12"),
        (((3, 14), "darwin", "arm64"), "python3"),
        (((3, 14), "darwin", "x86_64"), "python3.12"),
    ],
)
def test_an_interpreter_with_wheels_is_chosen(tmp_path, default, chosen):
    (tmp_path / "dirname").symlink_to(shutil.which("dirname"))
    fake_python(tmp_path, "python3", *default)
    fake_python(tmp_path, "python3.12", (3, 12))
    assert (
        call(shutil.copy(SCRIPT, tmp_path), "setup", cwd=tmp_path, path=str(tmp_path)).stdout == f"{chosen}\n"
    )
