import os
import shutil
import subprocess
import sys
from pathlib import Path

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
    assert "Python 3.11 or later" in result.stderr
