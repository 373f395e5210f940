import inspect
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import lspsearch

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_every_module_template_space_and_study(tmp_path):
    source, folders = tmp_path / "source", ("lspsearch", "spaces", "studies")
    for folder in folders:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    expected = {
        ("" if folder == "lspsearch" else "lspsearch/") + path.relative_to(source).as_posix()
        for folder in folders
        for path in (source / folder).rglob("*.*")
    }
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    [wheel] = (source / "dist").glob("*.whl")
    assert expected <= set(zipfile.ZipFile(wheel).namelist())


def test_signatures_can_be_read_as_a_notebook_reads_them():
    functions = filter(inspect.isfunction, (getattr(lspsearch, name) for name in lspsearch.__all__))
    signatures = {function.__name__: inspect.signature(function) for function in functions}
    assert "study" in signatures["run"].parameters.keys() & signatures["train"].parameters.keys()
