"""The base of every typed setting, and the value types that users write."""

import re
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, PlainValidator, model_validator

from lspsearch.errors import offer

MAX_SIDE = 8192


class SettingError(ValueError):
    """Raised by a validator to blame one key of the mapping that it checks."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(cause)
        self.key = key


class Settings(BaseModel):
    """Frozen, hashable settings. An unknown key is an error and an empty value means the default."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict) or cls.model_config.get("extra") == "allow":
            return data
        for key in data:
            if key not in cls.model_fields:
                raise SettingError(key, f"unknown key. {offer(key, cls.model_fields)}")
        return {key: value for key, value in data.items() if value is not None}


class Size(NamedTuple):
    height: int
    width: int

    def __str__(self) -> str:
        return f"{self.height}x{self.width}"

    def at_stride(self, stride: int) -> Size:
        return Size(-(-self.height // stride), -(-self.width // stride))


def parse_size(value: object) -> Size:
    if isinstance(value, Size):
        return value
    match = re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7]\s*(\d{1,9})\s*", str(value))
    if not match:
        raise ValueError(f"must be HEIGHTxWIDTH, such as 180x240, not {value!r}")
    size = Size(int(match[1]), int(match[2]))
    if min(size) < 1 or max(size) > MAX_SIDE:
        raise ValueError(f"each side must be from 1 to {MAX_SIDE}, not {size}")
    return size


def _not_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {str(value).lower()}")
    return value


def _with_units(units: dict[str, float], example: str) -> BeforeValidator:
    """Reads a sum of numbers with units, such as 1.5M or 1h 30m. The unit '' allows a bare number."""

    def parse(value: object) -> float:
        text = str(value).replace(" ", "").lower()
        terms = re.findall(r"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)([a-z]*)", text)
        allowed = all(unit in units and (unit or len(terms) == 1) for _, unit in terms)
        if not terms or not allowed or "".join(number + unit for number, unit in terms) != text:
            raise ValueError(f"must be a positive number such as {example}, not {value!r}")
        return sum(float(number) * units[unit] for number, unit in terms)

    return BeforeValidator(parse)


Whole = Annotated[int, BeforeValidator(_not_bool)]
Number = Annotated[float, BeforeValidator(_not_bool)]
Positive = Annotated[Whole, Field(ge=1)]
Share = Annotated[Number, Field(ge=0, le=1)]
ImageSize = Annotated[Size, PlainValidator(parse_size), PlainSerializer(str)]
Count = Annotated[float, Field(gt=0), _with_units({"": 1, "k": 1e3, "m": 1e6}, "250000, 250k or 1.5M")]
Giga = Annotated[float, Field(gt=0), _with_units({"": 1, "g": 1, "m": 1e-3}, "0.5, 0.5G or 500M")]
Milliseconds = Annotated[float, Field(gt=0), _with_units({"": 1, "ms": 1, "s": 1e3}, "20 or 20ms")]
Seconds = Annotated[
    float, Field(gt=0), _with_units({"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}, "90s, 20m, 1h30m or 2d")
]
