"""A label table for masks that come with none. Raises ValueError wherever a guess could corrupt the scores."""

import numpy as np

from lspsearch.data.census import Census
from lspsearch.data.tables import COLOUR, MAX_VALUE, Entry, Table, code_text

GUESSED = "the masks' own values"


def guess_table(census: Census, tallies: dict[int, list[int]], ignored: set[int], ignore_is_set: bool) -> Table:
    codes = [code for code in tallies if code not in ignored]
    _refuse_blended(census, {code: tallies[code] for code in codes})
    # A speck is a slip of the brush. As a class it would take a whole share of mIoU.
    speck = min(10, 1e-4 * sum(pixels for pixels, _, _ in tallies.values()))
    codes = [code for code in codes if tallies[code][0] > speck or tallies[code][1]]
    rare = sum(tallies[code][2] == 1 for code in codes) > max(8, 0.8 * len(codes)) and census.files > 4
    if codes and codes[-1] >= COLOUR:
        if census.palettes_disagree and rare:
            raise ValueError("each mask has a palette of its own. If its indices are the classes, list their names.")
        return Table(GUESSED, [Entry(f"colour {code_text(code)}", [code]) for code in codes])
    _refuse_instances(census, rare)
    if len(codes) == 2 and codes[0] == 0:
        return Table(GUESSED, [Entry("background", codes[:1]), Entry("foreground", codes[1:])])
    void = []
    if len(codes) > 2 and codes[-1] in (255, MAX_VALUE):
        evenly_spread = np.abs(np.linspace(0, codes[-1], len(codes)) - codes).max() <= 1.5
        if not evenly_spread and codes[-2] < 2 * len(codes):
            void = [Entry("void", [codes.pop()], ignored=True)]
        elif not evenly_spread and not ignore_is_set:
            raise ValueError(
                f"the masks hold {listing(codes)}, and {codes[-1]} may be a class or mean 'ignore'. "
                f"List the classes, or set data.ignore to [{codes[-1]}] or to []."
            )
    if codes == [0, 1]:
        return Table(GUESSED, [Entry("background", [0]), Entry("foreground", [1]), *void])
    return Table(GUESSED, [Entry(f"class {code}", [code]) for code in codes] + void)


def listing(codes: list[int]) -> str:
    texts = [f"({code_text(code)})" if code >= COLOUR else str(code) for code in codes]
    return ", ".join(texts) if len(texts) <= 10 else f"{', '.join(texts[:7])}, ... {texts[-1]} ({len(texts):,} values)"


def _refuse_blended(census: Census, tallies: dict[int, list[int]]) -> None:
    """Smoothing makes values that lie only along edges, where a rare class still has patches of its own."""
    thin = [code for code, (pixels, inside, _) in tallies.items() if inside < 0.15 * pixels]
    solid = len(tallies) - len(thin)
    if census.lossy or (len(thin) >= 3 and solid):
        cause = f"{census.lossy} is a JPEG" if census.lossy else f"{listing(thin)} occur only along edges"
        raise ValueError(
            f"the masks seem blurred by compression, anti-aliasing or resizing: {cause}. Export them again as PNG with "
            "nearest-neighbour resizing, or list the true classes: their colours, or ranges such as "
            "{0-127: background, 128-255: object}."
        )


def _refuse_instances(census: Census, each_in_one_file: bool) -> None:
    counted = census.runs.total() >= 0.95 * census.files and len(census.runs) >= 3 and max(census.runs) >= 4
    if counted or each_in_one_file:
        sign = "each mask holds the values 1 to n, with varying n" if counted else "most values occur in one mask only"
        raise ValueError(
            f"{sign}, so they look like instance ids. To merge them, use {{0: background, 1-65535: object}}. "
            "If they are classes, list them."
        )
