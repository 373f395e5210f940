"""The checks that take a dataset from its folder to a Source. `data check`, `init` and `run` all make them."""

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np

from lspsearch.config.node import Node
from lspsearch.config.settings import Size
from lspsearch.data import holdout, splitting
from lspsearch.data.census import Census
from lspsearch.data.guessing import listing
from lspsearch.data.labels import IGNORE, Labels, decide
from lspsearch.data.layouts import Layout
from lspsearch.data.pairing import Pair, Unusable
from lspsearch.data.pictures import intensity_scale
from lspsearch.data.scan import Facts, Scan, size_mismatch
from lspsearch.data.settings import ReadSettings
from lspsearch.data.source import Source, Split
from lspsearch.data.tree import folder
from lspsearch.errors import UserError
from lspsearch.keys import content_key
from lspsearch.progress import Progress

_ALWAYS_FEW = 3


def check(layout: Layout, settings: ReadSettings, node: Node, progress: Progress, test: bool = False) -> Source:
    """`node` is the data section. No file of the test split is opened unless `test` is set."""
    with closing(Scan(layout.root)) as scan:
        return _Checker(layout, settings, node, scan, test).source(progress)


class _Checker:
    def __init__(self, layout: Layout, settings: ReadSettings, node: Node, scan: Scan, test: bool) -> None:
        self.layout, self.settings, self.node, self.scan = layout, settings, node, scan
        self.pairs, spare = splitting.by_split(layout.paired.pairs)
        self.test_images = len(self.pairs["test"] if test else self.pairs.pop("test"))
        self.unusable = [entry for entry in layout.paired.unusable if test or entry.split != "test"]
        self.notes = list(layout.paired.notes)
        if spare:
            self.notes.append(
                f"{len(spare):,} pairs, such as {spare[0].image}, are not used: no folder or list puts them in "
                "train, val or test"
            )

    def source(self, progress: Progress) -> Source:
        self._refuse_many()
        self.scan.update(list(chain(*self.pairs.values())), progress)
        self._leave_out(lambda pair, facts: facts.problem)
        self.exif = self._exif()
        self._leave_out(self._wrong_size)
        census = Census(self._facts())
        self.labels = decide(census, self.layout.table, self.node, str(self.layout.root / census.example))
        self._leave_out(self._unexplained)
        self.notes[:0] = _label_notes(self.labels, census)
        if self.pairs["val"]:
            self._note_overlap()
        else:
            train, val, how = splitting.hold_out(self.pairs["train"], self.scan, self.labels, self.settings, self.node)
            self.pairs |= {"train": train, "val": val}
            self.notes.append(
                f"There is no val split, so {len(val):,} of {len(train) + len(val):,} pairs are held out: {how}"
            )
        splits = {name: self._summary(pairs) for name, pairs in self.pairs.items()}
        self._refuse_one_class(splits)
        for split, effect in (("val", "so mIoU leaves them out"), ("train", "so they cannot be learnt")):
            if absent := [name for name, n in zip(self.labels.classes, splits[split].pixels, strict=True) if not n]:
                self.notes.append(f"Not in the {split} labels, {effect}: {', '.join(absent)}")
        coloured = (
            self.layout.format == "camvid"
            and self.settings.classes is None
            and "colour" in self.labels.readings.values()
        )
        if coloured:
            self.notes.append(
                f"CamVid's 32 colours are grouped into 11 classes the '{self.settings.grouping}' way (data.grouping)"
            )
        intensity = self._intensity()
        meaning = [(found, self.labels.mapping.get(found)) for found in self.labels.tallies]
        contents = [splits[name].digest for name in ("train", "val")]
        return Source(
            root=self.layout.root,
            format=self.layout.format,
            labels=self.labels,
            grouping=self.settings.grouping if coloured else None,
            exif=self.exif,
            intensity=intensity,
            splits=splits,
            test_images=self.test_images,
            fingerprint=content_key(len(self.labels.classes), meaning, self.exif, intensity, contents),
            notes=self.notes,
            left_out=[f"{entry.name}: {entry.cause}".encode(errors="replace").decode() for entry in self.unusable],
        )

    def _facts(self) -> Iterator[tuple[Pair, Facts]]:
        """Of the pairs that decide how the data is read, which the test split never does."""
        return self.scan.facts(self.pairs["train"] + self.pairs["val"])

    def _leave_out(self, cause_of: Callable[[Pair, Facts], str | None]) -> None:
        for split, pairs in self.pairs.items():
            causes = {pair: cause for pair, facts in self.scan.facts(pairs) if (cause := cause_of(pair, facts))}
            self.unusable += [Unusable(pair.image, cause, split) for pair, cause in causes.items()]
            self.pairs[split] = [pair for pair in pairs if pair not in causes]
        self._refuse_many()

    def _refuse_many(self) -> None:
        for split in ("train", "val"):
            bad = [entry for entry in self.unusable if (entry.split or "train") == split]
            total, share = len(bad) + len(self.pairs[split]), self.settings.max_unusable
            few = min(_ALWAYS_FEW, total // 3) if "max_unusable" not in self.settings.model_fields_set else 0
            if len(bad) > max(few, share * total) or (bad and split == "train" and not self.pairs[split]):
                raise UserError(f"{self.layout.root}: {_too_many(bad, self.pairs[split], split)}")
        if not self.pairs["train"]:
            raise self.node.at("path").error(f"{self.layout.root} has only a test split, which a search never reads")

    def _exif(self) -> bool:
        """Whether masks were drawn on images as a viewer shows them, or as they are stored. Sizes may tell."""
        turned = [
            (pair.image, self._fits(facts, True), self._fits(facts, False))
            for pair, facts in self._facts()
            if facts.image_orientation != facts.mask_orientation
        ]
        if not turned:
            return True
        shown, stored = sum(a and not b for _, a, b in turned), sum(b and not a for _, a, b in turned)
        if self.settings.exif == "auto" and shown == stored:
            raise self.node.at("exif").error(
                f"is needed: {self.layout.root / turned[0][0]} has an EXIF rotation that its mask lacks, and their "
                "sizes do not tell which way the mask was drawn. Use 'apply' if on the image as a viewer shows it, or "
                "'ignore' if on its stored pixels, and look at the overlay sheet of `lspsearch data check`."
            )
        apply = shown > stored if self.settings.exif == "auto" else self.settings.exif == "apply"
        self.notes.append(
            f"The EXIF rotation of {len(turned):,} images is {'applied' if apply else 'ignored'} (data.exif)"
        )
        return apply

    @staticmethod
    def _sizes(facts: Facts, exif: bool) -> list[Size]:
        stored = ((facts.image_size, facts.image_orientation), (facts.mask_size, facts.mask_orientation))
        return [Size(*size[:: -1 if exif and orientation >= 5 else 1]) for size, orientation in stored]

    def _fits(self, facts: Facts, exif: bool) -> bool:
        return len(set(self._sizes(facts, exif))) == 1

    def _wrong_size(self, pair: Pair, facts: Facts) -> str | None:
        return None if self._fits(facts, self.exif) else size_mismatch(pair, *self._sizes(facts, self.exif))

    def _unexplained(self, pair: Pair, facts: Facts) -> str | None:
        try:
            self.labels.count(facts)
        except ValueError as error:
            return f"its mask {pair.mask} {error}"
        return None

    def _note_overlap(self) -> None:
        held = {facts.digest for _, facts in self.scan.facts(self.pairs["val"])}
        held |= {holdout.picture_name(pair.image) for pair in self.pairs["val"] if ".rf." in pair.image}
        shared = [
            p.image
            for p, f in self.scan.facts(self.pairs["train"])
            if f.digest in held or (".rf." in p.image and holdout.picture_name(p.image) in held)
        ]
        if shared:
            self.notes.append(f"Scores are flattered by {len(shared):,} copies of val pairs in train: {shared[0]}, ...")

    def _summary(self, pairs: list[Pair]) -> Split:
        pixels, sizes, digest = [0] * len(self.labels.classes), np.zeros((len(pairs), 2), np.int64), hashlib.sha256()
        for row, (_, facts) in enumerate(self.scan.facts(pairs)):
            for index, count in self.labels.count(facts):
                pixels[index] += count
            sizes[row] = self._sizes(facts, self.exif)[1]
            digest.update(facts.digest.encode())
        by_area = sizes[np.argsort(sizes.prod(1))].tolist()
        spread = tuple(Size(*by_area[at]) for at in (0, len(pairs) // 2, -1)) if pairs else ()
        return Split(pairs, pixels, int(sizes.prod(1).sum()) - sum(pixels), spread, digest.hexdigest())

    def _refuse_one_class(self, splits: dict[str, Split]) -> None:
        counts = zip(self.labels.classes, splits["train"].pixels, splits["val"].pixels, strict=True)
        if len(present := [name for name, train, val in counts if train + val]) < 2:
            found = f"only the class '{present[0]}'" if present else "no class"
            raise self.node.at("classes").error(
                f"the masks in {self.layout.root} hold {listing(list(self.labels.tallies))}, which leaves {found}. "
                "Any network would score 100. If an ignored value is really a class, list it here."
            )

    def _intensity(self) -> tuple[float, ...] | None:
        spans = np.array([facts.intensity for _, facts in self._facts() if facts.intensity])
        if not len(spans):
            return None
        ends = self.settings.intensity or intensity_scale(float(spans.min()), float(spans.max()))
        contrast = np.diff(spans)[np.diff(spans) > 0]
        if not self.settings.intensity and len(contrast) and np.median(contrast) < (ends[1] - ends[0]) / 32:
            raise self.node.at("intensity").error(
                f"is needed: the deep images in {self.layout.root} span {ends[0]:g} to {ends[1]:g} together, but "
                f"typically only {np.median(spans[:, 0]):g} to {np.median(spans[:, 1]):g}, so most would be flat. "
                "Give [black, white]."
            )
        self.notes.append(
            f"{len(spans):,} images have more than 8 bits: {ends[0]:g} is black and {ends[1]:g} white (data.intensity)"
        )
        return ends


def _too_many(bad: list[Unusable], good: list[Pair], split: str) -> str:
    by_cause = {entry.cause[:12]: entry for entry in reversed(bad)}  # each kind of cause gets an example
    shown = "".join(
        f"\n  {name}: {cause}" for name, cause, _ in list(dict.fromkeys([*by_cause.values(), *bad[:4]]))[:4]
    )
    total = len(bad) + len(good)
    orphans = {folder(entry.name) for entry in bad if "of the same name" in entry.cause}
    unpaired = orphans - {folder(name) for pair in good for name in pair[:2]}
    if "label table" in shown:
        advice = "Check that the table has every value, background included, or set data.classes or data.format."
    elif unpaired and (good or split == "train"):
        advice = (
            f"Nothing in '{min(unpaired) or '.'}' has a partner. Name the right files with data.images and data.masks."
        )
    elif good or split == "val":
        advice = f"Mend them, or leave them out with data.max_unusable: {math.ceil(100 * len(bad) / total) / 100}."
    else:
        advice = "Mend or replace them."
    return f"{len(bad):,} of {total:,} {split} pairs cannot be used, such as:{shown}\n{advice}"


def _label_notes(labels: Labels, census: Census) -> list[str]:
    # Notes go into the report, which is passed around, so they hold no folder of the user's machine.
    notes = [f"Classes come from {Path(labels.origin).name}"]
    for doubtful in labels.doubtful():
        name = labels.classes[labels.mapping[doubtful]]
        notes.append(f"{listing([doubtful])} is scored, as '{name}'. If it means 'not labelled', add it to data.ignore")
    if ignored := labels.stored_as(IGNORE):
        notes.append(f"Ignored in training and in scores: {listing(ignored)}")
    if unknown := labels.unknown_colours:
        notes.append(f"{sum(unknown.values()):,} pixels are ignored for colours in no class: {listing(list(unknown))}")
    if census.palettes_disagree and labels.readings["palette"] != "value":
        notes.append("Palettes differ from mask to mask, so they are read by colour and not by index")
    return notes
