"""What the names of files and folders say: image or mask, and which split."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache

from lspsearch.data.tree import folder, stem

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# In order of precedence, for a name such as mask_images.
_ROLE_WORDS = {
    "other": "vis viz visualization visualisation preview overlay depth object instance thumb thumbnail",
    "mask": "mask label lbl annot annotation ann anno gt truth groundtruth seg segmentation semseg "
    "semantic target trimap manual",
    "image": "image img rgb photo picture frame input original still",
}
_ROLES = {word + plural: role for role, words in _ROLE_WORDS.items() for word in words.split() for plural in ("", "s")}


def words(text: str) -> list[str]:
    found = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    joined = (re.fullmatch(r"(train|val|test)(.+)", word) for word in found)  # as in SegNet's trainannot
    return [
        part
        for word, match in zip(found, joined, strict=True)
        for part in (match.groups() if match and match[2] in (*_ROLES, "set", "data", "dataset") else [word])
    ]


def split_named(text: str) -> str | None:
    named = {_SPLITS[word] for word in words(text) if word in _SPLITS}
    return named.pop() if len(named) == 1 else None


@lru_cache(4096)
def folder_split(path: str) -> str | None:
    return next(filter(None, map(split_named, reversed(path.split("/")))), None)


@lru_cache(4096)
def folder_rest(path: str) -> str:
    """A folder's path without the words for a role or a split: what an image's and its mask's have in common."""
    return " ".join(word for word in words(path) if word not in _ROLES and word not in _SPLITS)


def images_and_masks(pictures: Sequence[str]) -> tuple[list[str], list[str]]:
    """Folders' names decide if they can, as in images/ and masks/. Otherwise files' names do, as in a_mask.png."""
    for role_of in (_folder_role, _file_role):
        by_role: dict[str | None, list[str]] = {"image": [], "mask": [], "other": [], None: []}
        for name in pictures:
            by_role[role_of(name)].append(name)
        masks = by_role["mask"]
        # Where nearly all images are in a folder named for them, pictures elsewhere are strays.
        images = (
            by_role["image"] if len(by_role["image"]) > 2 * len(by_role[None]) else by_role["image"] + by_role[None]
        )
        if images and masks:
            return sorted(images), masks
    return [], []


def bare_stems(names: Sequence[str]) -> Callable[[str], str]:
    """Strips what marks most of these files as one kind: endings such as _mask or _L, and beginnings such as img_."""
    endings: list[str] = []

    def bare(name: str) -> str:
        text = re.sub(r"(?<=.)[\W_](mask|label)[\W_]?\d\d?$", "", stem(name).lower())
        for ending in endings:
            text = text.removesuffix(ending)
        if folder_split(folder(name)):
            text = re.sub(rf"[\W_]({'|'.join(_SPLITS)})$", "", text)
        start = re.match(r"([a-z]+)[\W_]*", text)
        return text[start.end() :] if start and start[1] in _ROLES else text

    for _ in range(3):
        tails = (re.search(r"[\W_][^\W_]+$", bare(name)) for name in names[:: len(names) // 500 + 1])
        [(ending, count)] = (tally := Counter(tail and tail[0] for tail in tails)).most_common(1) or [(None, 0)]
        # A number marks a kind only if every file ends in it, as nnU-Net's images do in _0000.
        if not ending or count <= tally.total() / 2 or (ending[1:].isdecimal() and count < max(2, tally.total())):
            break
        endings.append(ending)
    return bare


def _role(found: Sequence[str]) -> str | None:
    roles = {_ROLES.get(word) for word in found}
    return next((role for role in _ROLE_WORDS if role in roles), None)


@lru_cache(4096)
def _role_of_folder(path: str) -> str | None:
    return next(filter(None, (_role(words(part)) for part in reversed(path.split("/")))), None)


def _folder_role(name: str) -> str | None:
    return _role_of_folder(folder(name))


def _file_role(name: str) -> str | None:
    found = words(stem(name))
    if len(found) > 2 and found[-1].isdecimal() and _ROLES.get(found[-2]) == "mask":
        return "mask"
    role = "mask" if stem(name).endswith("_L") else _role(found[-1:]) or _role(found[:1])
    return None if role == "image" else role
