import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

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
