import itertools
import re

import pytest
from helpers import preset, shipped_space, space_of
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lspsearch import UserError
from lspsearch.config import files
from lspsearch.config.settings import Size
from lspsearch.space.architecture import Architecture
from lspsearch.space.resolve import Overrun

TEMPLATE = """\
parameters:
  {parameters}
network:
  stages:
    - {{width: 32, blocks: [{{type: plain, stride: 2}}]}}
    - width: 64
      blocks: [{{type: plain, stride: 2}}, {blocks}]
      {replace}
  head: {{type: uphead}}
"""


def make(parameters=(), blocks="{type: d, repeat: 13}", replace=""):
    text = TEMPLATE.format(parameters="\n  ".join(parameters), blocks=blocks, replace=replace and f"replace: {replace}")
    return space_of(text)


def last_stage(draw):
    return draw.architecture.stages[-1].blocks[1:]


def pattern(draw):
    return "".join(block.type[0] for block in last_stage(draw))


@pytest.mark.parametrize(
    ("window", "expected"),
    [
        ("ratio: 0.7", "ddddlllllllll"),  # the paper's rate of 0.3
        ("ratio: 0.5", "ddddddlllllll"),  # 6.5 rounds up
        ("ratio: 0", "ddddddddddddd"),
        ("ratio: 1", "lllllllllllll"),
        ("length: 5, start: 3", "ddllllldddddd"),
        ("length: 5, start: 9", "ddddddddlllll"),
    ],
)
def test_windows(window, expected):
    assert pattern(make(replace=f"{{{window}, with: {{type: lsp}}}}").draw({})) == expected


def test_a_window_that_overruns_is_never_clipped():
    space = make(["start: {low: 8, high: 11}"], replace="{length: 5, start: $start, with: {type: lsp}}")
    with pytest.raises(Overrun, match="5 blocks from block 10 overruns the stage's 13"):
        space.draw({"start": 10})
    assert space.size() == (2, True)
    assert space.never_drawn() == ["start=10", "start=11"]


def test_a_space_with_no_legal_window_is_refused():
    with pytest.raises(UserError, match=r"space.yaml:8: .*overruns"):
        make(replace="{length: 14, with: {type: lsp}}").size()


def test_a_replacement_keeps_the_width_of_the_block_that_it_replaces():
    draw = make(blocks="{type: d}, {type: d, width: 96}", replace="{ratio: 1, with: {type: lsp}}").draw({})
    assert [(block.type, block.width) for block in last_stage(draw)] == [("lsp", 64), ("lsp", 96)]


def test_parameters_without_effect_make_no_new_network_and_are_not_recorded():
    space = make(
        ["k: {choices: [3, 5]}", "r: {choices: [0, 1]}", "d: {choices: [1, 2]}", "s: {choices: [0, 0.5]}"],
        "{type: d, dilations: [1, $d], repeat: 2}",
        "{ratio: $r, with: {type: lsp, kernel: $k, split: $s}}",
    )
    assert space.draw({"r": 0, "k": 5, "d": 2}).parameters == {"r": 0, "d": 2}
    assert space.draw({"r": 1, "k": 5, "s": 0}).parameters == {"r": 1, "s": 0}
    assert space.draw({"r": 1, "k": 5, "s": 0.5}).parameters == {"r": 1, "s": 0.5, "k": 5}
    assert space.size() == (2 + 1 + 2, True)


def test_spellings_of_one_network_have_one_digest():
    spellings = ("{type: d}", "{type: d, dilations: [1, 1], stride: 1}", "{type: d, width: 64.0, repeat: 1}")
    assert len({make(blocks=text).draw({}).architecture.digest for text in spellings}) == 1


def test_a_stored_digest_keeps_its_meaning():
    assert preset("regseg").digest == "2143780a37076aa0"


def test_types_and_settings_block_by_block():
    space = make(
        ["t: {choices: [d, lsp], per_block: true}", "k: {choices: [1, 2], per_block: true}", "n: {low: 1, high: 3}"],
        "{type: $t, dilations: [$k], repeat: $n}",
    )
    assert set(space.dimensions) == {"n"} | {f"{name}@2.{block}" for name in "tk" for block in (2, 3, 4)}
    draw = space.draw({"n": 2, "t@2.2": "lsp", "t@2.3": "d", "k@2.2": 2, "k@2.3": 2, "k@2.4": 2})
    assert draw.parameters == {"n": 2, "t@2.2": "lsp", "t@2.3": "d", "k@2.3": 2}
    assert last_stage(draw)[1].dilations == (2,)
    assert space.size() == (3 + 3**2 + 3**3, True)


def test_whole_blocks_and_lists_as_choices():
    space = make(["b: {choices: [{type: ddm}, {type: d, dilations: [1, 2]}]}"], "$b")
    assert [last_stage(draw)[0].type for draw in space.survey] == ["ddm", "d"]


def test_the_size_of_a_large_space_is_estimated_well():
    space = make(["t: {choices: [d, lsp, plain], per_block: true}", "n: {low: 4, high: 7}"], "{type: $t, repeat: $n}")
    size, exact = space.size()
    assert not exact
    assert size == pytest.approx(sum(3**n for n in range(4, 8)), rel=0.1)


def test_steps_of_a_tenth_are_exact():
    space = make(["r: {low: 0, high: 1, step: 0.1}"], replace="{ratio: $r, with: {type: lsp}}")
    assert space.parameters["r"].ordered == [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]


@pytest.mark.parametrize("name", files.shipped("spaces"))
def test_every_draw_survives_being_written_as_a_preset(name):
    space = shipped_space(name)
    assert space.never_drawn() == []
    for draw in itertools.islice(filter(None, space.survey), 5):
        assert draw.parameters.keys() <= space.dimensions.keys()
        assert space_of(files.dump({"network": draw.architecture.as_data()})).draw({}).architecture == draw.architecture
        assert Architecture.model_validate(draw.architecture.as_data()) == draw.architecture


@pytest.mark.parametrize("name", files.shipped("spaces"))
def test_shipped_files_fit_the_crop_that_they_state(name):
    stated = re.search(r"crop of (\d+)", files.shipped("spaces")[name].read_text())
    space = shipped_space(name)
    space.check_crop(Size(int(stated[1]), int(stated[1])) if stated else Size(160, 224))
    if stated:
        with pytest.raises(UserError, match="only padding"):
            space.check_crop(Size(int(stated[1]) - 1, 1000))


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(kernel=st.sampled_from([3, 5, 9]), dilation=st.integers(2, 9), stride=st.sampled_from([1, 2]))
def test_the_needed_crop_is_the_smallest_at_which_every_tap_meets_a_pixel(kernel, dilation, stride):
    def every_tap_meets_a_pixel(crop):
        side = -(-crop // 8)
        offsets = [tap * dilation for tap in range(-(kernel // 2), kernel // 2 + 1)]
        return all(any(0 <= centre + offset < side for centre in range(0, side, stride)) for offset in offsets)

    draw = make(blocks=f"{{type: ddm, kernel: {kernel}, dilation: {dilation}, stride: {stride}}}").draw({})
    assert draw.reach.crop == next(crop for crop in itertools.count(1) if every_tap_meets_a_pixel(crop))
