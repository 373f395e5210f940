"""`evaluate`, `predict`, `export` and `build`."""

import copy
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from helpers import photo, save, space_of
from PIL import Image

import lspsearch
from lspsearch import UserError
from lspsearch.config.settings import Size
from lspsearch.data.batches import network_input
from lspsearch.profiling import graphs, latency

NETWORK = """
    network:
      stem: {width: 8}
      stages: [{width: 32, blocks: [{type: plain, stride: 2}, {type: plain, stride: 2}, %s]}]
      attention: %s
      head: %s
"""
SMALL = ["training.steps=40", "training.batch=2", "training.threads=1", "training.precision=fp32"]


def trained(*changes):
    space_of(NETWORK % ("{type: d}", "false", "{type: uphead, width: 8}"))
    return lspsearch.train("space.yaml", "study.yaml", "model", [*SMALL, *changes])


@pytest.mark.parametrize(
    ("blocks", "attention", "head"),
    [
        ("{type: plain}, {type: d, dilations: [1, 2]}, {type: d, stride: 2}", "false", "{type: uphead, width: 8}"),
        ("{type: lsp}, {type: lsp, stride: 2, split: 1}", "true", "{type: uphead, width: 8}"),
        ("{type: ddm, dilation: 2}, {type: ddm, width: 16}", "true", "{type: multiscale, width: 8, rates: [2]}"),
    ],
)
def test_onnx_agrees_with_torch_for_every_block_and_head_at_an_odd_size(blocks, attention, head):
    network = latency.folded(space_of(NETWORK % (blocks, attention, head)).draw({}).architecture, 5)
    image = torch.tensor(photo(0, (77, 101))[None])
    with torch.no_grad():
        network.head.classifier.bias -= network(network_input(image)).mean((0, 2, 3))  # or one class would win all
        expected = network(network_input(image)).numpy()
    graph = graphs.of_network(copy.deepcopy(network), Size(77, 101))
    [found] = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"]).run(
        None, {"image": image.numpy()}
    )
    assert len(np.unique(expected.argmax(1))) > 2
    assert (found.argmax(1) == expected.argmax(1)).mean() >= 0.999
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_model_scores_alike_in_every_form(study):
    done = trained("data.size=40x60", "data.format=folders", "data.classes={0: sky, 3: road}", "data.ignore=[11]")
    assert lspsearch.evaluate("model").miou == pytest.approx(done.miou, abs=1e-6)
    exported = lspsearch.export("model", "out/model.onnx")
    assert exported.agreement >= 99.9
    assert lspsearch.evaluate(exported.model, "model/data.yaml").miou == pytest.approx(done.miou, abs=0.05)
    with pytest.raises(UserError, match="exists"):
        lspsearch.export("model", "out/model.onnx", int8=True)
    small = lspsearch.export("model", "out/model.onnx", int8=True, force=True).int8
    assert lspsearch.evaluate(exported.model, "model/data.yaml").miou == small.miou > done.miou - 1
    assert b"QuantizeLinear" in exported.model.read_bytes()
    lspsearch.export("model/model.safetensors", "wide.onnx", input="40x90")
    assert onnxruntime.InferenceSession("wide.onnx", providers=["CPUExecutionProvider"]).get_inputs()[0].shape == [
        1,
        40,
        90,
        3,
    ]
    own = lspsearch.build(exported.network, classes=2)
    own.load_state_dict(lspsearch.build("model").state_dict())
    assert own.eval()(torch.zeros(1, 3, 33, 47)).shape == (1, 2, 33, 47)
    with pytest.raises(UserError, match="the test split is not there"):
        lspsearch.evaluate("model", split="test")
    with pytest.raises(UserError, match="Give --study"):
        lspsearch.evaluate(exported.model)


def test_predict_keeps_sizes_and_names_apart_and_overwrites_nothing(study):
    trained()
    sky_over_road = np.repeat(np.array([(70, 140, 210), (50, 50, 50)], np.uint8), 45, 0)[:, None].repeat(70, 1)
    exif = Image.Exif()
    exif[0x0112] = 6
    save(Path("in/a.png"), sky_over_road)
    save(Path("in/a.jpg"), np.rot90(sky_over_road).copy(), exif=exif)
    save(Path("in/deeper/b.png"), sky_over_road)
    masks = lspsearch.predict("model", "in", out="in/out")
    assert [mask.relative_to("in/out/masks").as_posix() for mask in masks] == ["a.jpg.png", "a.png.png", "deeper/b.png"]
    for mask in (np.asarray(Image.open(path)) for path in masks):
        assert (mask.shape, mask[10, 35], mask[80, 35]) == ((90, 70), 0, 3)
    with pytest.raises(UserError, match="exists"):
        lspsearch.predict("model", "in", out="in/out")
    assert lspsearch.predict("model", "in", out="in/out", force=True) == masks
    Path("in/z.png").write_bytes(save(Path("whole.png"), photo()).read_bytes()[:-200])
    with pytest.raises(UserError, match=r"z\.png: cannot be read"):
        lspsearch.predict("model", "in/a.png", "in/z.png", out="other")
    assert not Path("other").exists()


@pytest.mark.parametrize("name", ["model.safetensors", "model.onnx"])
def test_a_file_that_is_no_model(name):
    torch.save({"a": torch.zeros(1)}, name)
    with pytest.raises(UserError, match=name):
        lspsearch.predict(name, "a.png")


def test_the_cityscapes_score_is_that_of_its_own_scripts():
    from cityscapesscripts.evaluation import evalPixelLevelSemanticLabeling as official
    from cityscapesscripts.helpers.labels import trainId2label

    rng, truths = np.random.default_rng(0), []
    for split, n in [("train", 0), ("train", 1), ("val", 2), ("val", 3)]:
        # Val lacks two classes that are predicted, and one that is not.
        ids = [7, 8, 11, 21, 23, 26, 0, 4, 29] + [24, 33] * (split == "train")
        cells = rng.choice(ids, (6, 8)).astype(np.uint8).repeat(8, 0).repeat(8, 1)
        image = np.random.default_rng(1).integers(0, 256, (34, 3), np.uint8)[cells]
        name = f"{split}/city{n}/city{n}_000000_000019"
        save(Path(f"data/leftImg8bit/{name}_leftImg8bit.png"), image)
        save(Path(f"data/gtFine/{name}_gtFine_instanceIds.png"), cells.astype(np.uint16))
        truths += [save(Path(f"data/gtFine/{name}_gtFine_labelIds.png"), cells)] * (split == "val")
    Path("study.yaml").write_text("data: {path: data, size: 32x40}")
    trained("training.steps=10")
    label_ids = np.array([trainId2label[n].id for n in range(19)], np.uint8)
    masks = lspsearch.predict("model", "data/leftImg8bit/val")
    submitted = [save(Path(f"{n}.png"), label_ids[np.asarray(Image.open(mask))]) for n, mask in enumerate(masks)]
    options = copy.copy(official.args)
    options.quiet, options.evalInstLevelScore, options.exportFile = True, False, "results/official.json"
    theirs = official.evaluateImgLists(list(map(str, submitted)), list(map(str, truths)), options)
    ours = lspsearch.evaluate("model")
    assert ours.miou == pytest.approx(100 * theirs["averageScoreClasses"], abs=1e-9)
    assert ours.miou > 0 == ours.class_iou["person"]
    assert ours.class_iou["train"] is None
