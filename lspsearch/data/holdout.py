"""A validation split for data that has none: the same every time, with no picture on both sides."""

import re
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from lspsearch.data.scan import THUMBNAIL
from lspsearch.data.tree import folder, stem
from lspsearch.keys import content_key

ALIKE = 0.65
"""The correlation above which two pictures are near-duplicates. Neighbouring video frames and small shifts reach it."""
SAME = 0.95
"""For pictures from a fixed camera, which are all alike."""
_BLOCK = 256

# What tools and people add to the name of a picture's copies and tiles.
_COPY = re.compile(
    r"\.rf\..*$|( - copy| copy| ?\(\d+\))+$"
    r"|[\W_](aug|augmented|[hv]?flip|flipped|mirror|mirrored|rot|rotate|rotated|crop|tile|patch|slice|blur|noise|noisy"
    r"|bright|dark|copy|orig|original)(?![a-z]).*$"
    r"|^(aug|augmented|[hv]?flip|flipped|rot|rotated)\d*[\W_]+(\d{1,2}[\W_]+(?=.*\d))?"
    r"|[\W_]([xyrc]|row|col)[\W_]?\d+[\W_]*([xyrc]|row|col)[\W_]?\d+$"
    r"|(?<=\d)([\W_][a-z]+)+$"
)


def picture_name(name: str) -> str:
    """The same for a picture's augmented copies and tiles."""
    return _COPY.sub("", stem(name).lower())


def originals(names: Sequence[str]) -> list[str]:
    """For each name, the shortest of them that it is built on, as IMG_7_sheared and x_IMG_7 are on IMG_7."""
    stems = [stem(name).lower() for name in names]
    known, found = set(stems), []
    for text in stems:
        gaps = list(re.finditer(r"[\W_]+", text))
        parts = [text[: gap.start()] for gap in gaps] + [text[gap.end() :] for gap in gaps]
        found.append(min((part for part in parts if part in known), key=len, default=text))
    return found


def sequence_name(name: str, numbers: int) -> str:
    """Without its last numbers: the same for frames such as drive3_0017, or for tiles such as scan3_512_256."""
    text = re.sub(r"[\W_]*[a-z]?\d+$", "", picture_name(name))
    return folder(name) + "/" + re.sub(rf"([\W_]\d+){{0,{numbers - 1}}}$", "", text)


def near_duplicates(thumbnails: np.ndarray, threshold: float) -> list[int]:
    """A group number for each picture. Pictures are linked if their detail matches under any flip or quarter turn."""
    from scipy.ndimage import uniform_filter

    # The broad shading is taken out, since all the pictures of one kind of scene share it.
    detail = thumbnails.reshape(-1, THUMBNAIL, THUMBNAIL).astype(np.float32)
    detail -= uniform_filter(detail, (1, 3, 3))
    detail /= np.linalg.norm(detail, axis=(1, 2), keepdims=True) + 1e-3
    flat, groups = detail.reshape(len(detail), -1), np.arange(len(detail))
    for start in range(0, len(detail), _BLOCK):
        block = detail[start : start + _BLOCK]
        alike = np.zeros((len(block), start + len(block)), bool)
        for view in (np.rot90(side, turns, (1, 2)) for side in (block, block[:, ::-1]) for turns in range(4)):
            alike |= view.reshape(len(block), -1) @ flat[: start + len(block)].T > threshold
        rows, columns = alike.nonzero()
        groups = _joined(groups, rows + start, columns)
    return groups.tolist()


def merged(*groupings: Iterable[Hashable]) -> np.ndarray:
    """Group numbers in which items that share a key in any of the groupings are together."""
    keys = [list(grouping) for grouping in groupings]
    groups = np.arange(len(keys[0]))
    for grouping in keys:
        first: dict[Hashable, int] = {}
        groups = _joined(
            groups, np.arange(len(groups)), np.array([first.setdefault(k, i) for i, k in enumerate(grouping)])
        )
    return groups


def choose(groups: np.ndarray, names: Sequence[str], holds: np.ndarray, share: float) -> np.ndarray | None:
    """Which items to hold out, or None if whole groups cannot come near the share.

    `holds` says which classes each item holds. A class always keeps at least half of its pictures for training.
    """
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    members.sort(key=lambda group: content_key(names[group[0]]))
    target, spare = max(1, round(share * len(groups))), holds.sum(0) // 2
    held, count = np.zeros(len(groups), bool), 0
    place = np.empty(len(groups), int)
    place[np.concatenate(members)] = np.repeat(np.arange(len(members)), [len(group) for group in members])
    # The first group of each class, rarest first, so that chance does not leave a class unscored.
    firsts = [members[place[column].min()] for column in sorted(holds.T, key=np.sum) if column.any()]
    # If the groups that keep to the share are too few, one that overshoots it is better than a leak.
    for enough, most, candidates in (
        (target, 1.25 * target, firsts + members),
        (target / 2, len(groups) / 2, sorted(members, key=len)),
    ):
        for group in candidates:
            if count < enough and count + len(group) <= most and not held[group[0]]:
                taken = holds[group].sum(0)
                if (taken <= spare).all():
                    held[group], count, spare = True, count + len(group), spare - taken
    return held if count >= target / 2 else None


def tail(groups: np.ndarray, names: Sequence[str], share: float) -> np.ndarray:
    """The last items by name, counting numbers as numbers, with the rest of their groups."""
    order = sorted(range(len(names)), key=lambda i: re.sub(r"\d+", lambda digits: digits[0].zfill(20), names[i]))
    return np.isin(groups, groups[order[-max(1, round(share * len(names))) :]])


def _joined(groups: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(left), bool), (groups[left], groups[right])), shape=(len(groups), len(groups)))
    return connected_components(links, directed=False)[1][groups]
