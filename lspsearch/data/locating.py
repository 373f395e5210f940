"""From a study's `data` section to the folder that holds its files."""

from lspsearch.config.node import Node
from lspsearch.data import datasets, download, layouts, synthetic
from lspsearch.data.layouts import Layout
from lspsearch.data.settings import ReadSettings
from lspsearch.progress import Progress


def locate(settings: ReadSettings, node: Node, progress: Progress, train: object = None, val: object = None) -> Layout:
    """`train` and `val` are a user's Datasets, which take the place of the path."""
    path = node.at("path")
    if train is not None or val is not None:
        as_folders = settings.model_copy(update={"format": "folders", "images": None, "masks": None})
        return layouts.find(datasets.export(train, val, progress), as_folders, node)
    if settings.format == "synthetic":
        if path.value is not None:
            raise path.error("synthetic data is generated, so it takes no path. To read one, set data.format to auto.")
        root = synthetic.generate()
    elif path.value is None and settings.format == "camvid":
        root = download.camvid(progress)
    elif path.value is None or isinstance(path.value, dict | list):
        raise path.error("must name the dataset's folder")
    elif not (root := path.path()).is_dir():
        raise path.error(f"there is no folder at {root.absolute()}")
    return layouts.find(root, settings, node)
