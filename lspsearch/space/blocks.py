"""The settings of each block type and head."""

import itertools
import math
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, ConfigDict, Field, field_validator

from lspsearch.config.settings import Number, Positive, SettingError, Settings, Share
from lspsearch.space import custom


def _odd(kernel: int) -> int:
    if kernel % 2 == 0:
        raise ValueError(f"a kernel must be odd, such as {kernel - 1} or {kernel + 1}, not {kernel}")
    return kernel


Width = Annotated[Positive, Field(le=8192)]
Kernel = Annotated[Positive, Field(le=63), AfterValidator(_odd)]
Dilation = Annotated[Positive, Field(le=512)]
Stride = Annotated[Positive, Field(le=2)]


class Window(NamedTuple):
    """One spatial convolution, and the setting that decides how far it reaches."""

    setting: tuple[str | int, ...]
    kernel: int
    dilation: int = 1
    stride: int = 1

    @property
    def reach(self) -> int:
        return self.kernel // 2 * self.dilation


class Stem(Settings):
    width: Width = 32
    kernel: Kernel = 3

    def windows(self) -> list[Window]:
        return [Window(("kernel",), self.kernel, stride=2)]


class Block(Settings):
    type: str
    width: Width
    stride: Stride = 1

    def windows(self) -> list[Window]:
        """The spatial convolutions along the block's widest path, in order."""
        raise NotImplementedError

    def check(self, in_width: int) -> None:
        """Raises SettingError if the block cannot be built on an input of this width."""


class Grouped(Block):
    group_width: Width = 16
    se: Share = 0.25

    def _check_groups(self, key: str, width: int, parts: int = 1, why: str = "") -> None:
        unit = self.group_width * parts
        if width % unit:
            below = width // unit * unit
            nearest = f"{below} or {below + unit}" if below else str(unit)
            raise SettingError(
                key,
                f"{width} channels do not divide into groups of {self.group_width}{why}. "
                f"Use a multiple of {unit}, such as {nearest}, or another group_width.",
            )


class Plain(Grouped):
    type: Literal["plain"]
    kernel: Kernel = 3

    def windows(self) -> list[Window]:
        return [Window(("kernel",), self.kernel, stride=self.stride), Window(("kernel",), self.kernel)]

    def check(self, in_width: int) -> None:
        self._check_groups("width", self.width)


class D(Grouped):
    type: Literal["d"]
    kernel: Kernel = 3
    dilations: Annotated[tuple[Dilation, ...], Field(min_length=1, max_length=4)] = (1,)

    @field_validator("dilations")
    @classmethod
    def _simplest(cls, dilations: tuple[int, ...]) -> tuple[int, ...]:
        # [1, 1] is the same block as [1], and [1, 1, 4, 4] as [1, 4]: they must not count as two networks.
        return dilations[:: math.gcd(*(len(list(run)) for _, run in itertools.groupby(dilations)))]

    def windows(self) -> list[Window]:
        widest = max(self.dilations)
        setting = ("dilations", self.dilations.index(widest)) if widest > 1 else ("kernel",)
        return [Window(setting, self.kernel, widest, self.stride)]

    def check(self, in_width: int) -> None:
        parts = len(self.dilations)
        self._check_groups("width", self.width, parts, f" for each of {parts} dilations" if parts > 1 else "")


class Lsp(Grouped):
    type: Literal["lsp"]
    kernel: Kernel = 7
    split: Share = 0.5
    depthwise_kernel: Kernel = 5

    def windows(self) -> list[Window]:
        widest = max(self.kernel if self.split > 0 else 1, 3 if self.split < 1 else 1)
        return [Window(("depthwise_kernel",), self.depthwise_kernel, stride=self.stride), Window(("kernel",), widest)]

    def check(self, in_width: int) -> None:
        # LSPConv runs at the input's width: the block widens only in its last convolution.
        self._check_groups("in_width", in_width)
        groups = in_width // self.group_width
        if abs(groups * self.split - round(groups * self.split)) > 0.02:
            splits = ", ".join(f"{part / groups:.3g}" for part in range(0, groups + 1, -(-groups // 8)))
            raise SettingError(
                "split",
                f"a split of {self.split:g} does not divide {in_width} channels into whole groups of "
                f"{self.group_width}. Use another width or group_width, or a split such as {splits}.",
            )


class Ddm(Block):
    type: Literal["ddm"]
    kernel: Kernel = 3
    dilation: Dilation = 1
    expansion: Annotated[Number, Field(gt=0, le=16)] = 6.0

    def windows(self) -> list[Window]:
        return [Window(("dilation" if self.dilation > 1 else "kernel",), self.kernel, self.dilation, self.stride)]


class Custom(Block):
    """A user's own class, named by its import path. Its other settings are that class's arguments."""

    model_config = ConfigDict(extra="allow")
    type: Annotated[str, Field(pattern=r"^\w+(\.\w+)+$")]
    code: str
    """A digest of its source, so that an edit makes another network."""

    @property
    def arguments(self) -> dict[str, Any]:
        return self.model_extra or {}

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    def windows(self) -> list[Window]:
        kernel, dilation = (n if isinstance(n, int) else 1 for n in map(self.arguments.get, ("kernel", "dilation")))
        return [Window(("dilation" if dilation > 1 else "kernel",), kernel, dilation, self.stride)]

    def check(self, in_width: int) -> None:
        _check_custom(self, in_width)


@lru_cache(4096)
def _check_custom(block: Custom, in_width: int) -> None:
    custom.check(block.type, block.code, in_width, block.width, block.stride, block.arguments)


class UpHead(Settings):
    type: Literal["uphead"]
    width: Width = 64
    deep_width: Width | None = None
    skip_width: Width | None = None
    kernel: Kernel = 3


class MultiScaleHead(Settings):
    type: Literal["multiscale"]
    width: Width = 128
    rates: Annotated[tuple[Dilation, ...], Field(max_length=8)] = (6, 12, 18)
    pools: Annotated[tuple[Annotated[Positive, Field(le=64)], ...], Field(max_length=8)] = (1, 2, 3, 6)


AnyBlock = Plain | D | Lsp | Ddm | Custom
AnyHead = UpHead | MultiScaleHead
BLOCKS: dict[str, type[AnyBlock]] = {"plain": Plain, "d": D, "lsp": Lsp, "ddm": Ddm}
HEADS: dict[str, type[AnyHead]] = {"uphead": UpHead, "multiscale": MultiScaleHead}
