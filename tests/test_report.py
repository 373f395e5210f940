"""The report's folder: its pages, figures and tables."""

import csv
import html
import io
import itertools
import re
import shutil
import subprocess
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import cli
from markdown_it import MarkdownIt
from matplotlib.text import Text

import lspsearch
from benchmarks import simulated
from lspsearch import UserError, figures
from lspsearch.analysis import comparison
from lspsearch.data import samples
from lspsearch.reporting import formats, sections, text
from lspsearch.reporting.tables import Table

AWKWARD = [
    "<script>alert(1)</script>",
    "$x_1$ at 50% & #2",
    "=1+1",
    "../../up",
    r"\input{x} ^~",
    "[a](b) *c* `d` e|f",
    "_café --",
    "-3",
]
NAME = "../<script>$_%"
SEARCH = {"sampler": "random", "trials": 30}


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A search and an ablation with awkward names, each with its report's folder."""
    space = {
        "parameters": {name: {"choices": [3, 5, 7]} for name in ("_first_", "a--b")},
        "network": {
            "stages": [{"width": 32, "blocks": [{"type": "lsp", "stride": 2, "kernel": "$_first_"}]}],
            "head": {"type": "multiscale", "rates": []},
            "stem": {"kernel": "$a--b"},
        },
    }
    ablation = {"vary": {name: [3, 7] for name in space["parameters"]}}
    ablation["variants"] = {name: {"training.steps": 201 + n} for n, name in enumerate(AWKWARD)}
    with chdir(tmp_path_factory.mktemp("awkward")):
        studies = [
            simulated.study(NAME, AWKWARD, space=space, search=SEARCH),
            simulated.study(f"={NAME}", AWKWARD, space=space, ablation=ablation),
        ]
        before = set(Path().rglob("*"))
        folders = [lspsearch.report(results).parent for results in studies] + [lspsearch.report(*studies).parent]
        assert all(folder.parent == Path("reports") for folder in folders)
        assert {Path(*path.parts[:2]) for path in set(Path().rglob("*")) - before} == {Path("reports"), *folders}
        return [folder.resolve() for folder in folders]


def test_names_stay_text_in_pages_and_pictures(awkward):
    for folder in awkward:
        page = (folder / "index.html").read_text()
        rendered = MarkdownIt().enable("table").render((folder / "README.md").read_text())
        assert (page.count("<script"), rendered.count("<script")) == (1, 0)  # the page's own
        assert NAME in html.unescape(re.search("<h1>(.*)</h1>", rendered)[1])
    for folder in awkward[:2]:
        rendered = MarkdownIt().enable("table").render((folder / "tables/class-iou.md").read_text())
        assert [html.unescape(name) for name in re.findall("<tr>\n<td[^>]*>(.*)</td>", rendered)][:-1] == AWKWARD
        drawn = ElementTree.parse(folder / "figures/class-iou.svg").iter("{http://www.w3.org/2000/svg}text")
        assert set(AWKWARD[1:]) <= {label.text for label in drawn}


@pytest.mark.parametrize("name", AWKWARD[:4])
def test_a_parameter_cannot_have_such_a_name(name):
    with pytest.raises(UserError, match="a parameter's name is"):
        simulated.study("s", "ab", search=SEARCH, space={"parameters": {name: {"choices": [1]}}, "network": {"a": 1}})


def test_no_cell_of_a_csv_is_a_formula(awkward):
    for path in (path for folder in awkward for path in folder.glob("tables/*.csv")):
        for cell in itertools.chain.from_iterable(csv.reader(io.StringIO(path.read_text()))):
            assert not cell.startswith(tuple("=+-@")) or np.isfinite(float(cell))
    names = [row[0] for row in csv.reader(io.StringIO((awkward[0] / "tables/class-iou.csv").read_text()))]
    assert [name.removeprefix("'") for name in names[1:-1]] == AWKWARD


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_tables_compile(awkward):
    tables = [path.read_text() for folder in awkward for path in folder.glob("tables/*.tex")]
    tables.append(formats.as_latex(Table(["n", "words"], [[str(n), "word " * 30] for n in range(2000)])))
    body = "\n\n".join(tables)
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    done = subprocess.run(["pdflatex", "-halt-on-error", "-no-shell-escape", "paper"], input=b"", capture_output=True)
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-1500:]
    assert len(tables) > 12


def test_a_table_in_each_format():
    cells = ["a_b", text.figure("params", 1234567), text.interval(-0.123, 2), text.number(0.5, ".0%")]
    table = Table(["name", "params", "gap", "share"], [cells, ["c", "", "", ""]])
    assert formats.as_csv(table) == "name,params,gap low,gap high,share\na_b,1234567,-0.123,2,0.5\nc,,,,\n"
    assert formats.as_markdown(table).splitlines()[1:3] == [
        "| --- | --: | --: | --: |",
        r"| a\_b | 1.23M | -0.12 to +2.00 | 50% |",
    ]
    assert r"a\_b & 1.23M & $-$0.12 to +2.00 & 50\% \\" in formats.as_latex(table)


def test_every_figure_and_table_is_there_in_every_format(awkward):
    for folder in awkward:
        page = (folder / "index.html").read_text()
        links = {folder / link for link in re.findall(r' href="(?!data:)([^"]+)"', page)}
        assert links - {folder / "predictions/index.html"} == {*folder.glob("figures/*"), *folder.glob("tables/*")}
        assert len(list(folder.glob("figures/*"))) == 3 * page.count("<figure")
        assert len(list(folder.glob("tables/*"))) == 3 * page.count("<table")
        assert all(b"/Type3" not in path.read_bytes() for path in folder.glob("figures/*.pdf"))


def test_the_users_images_are_on_the_second_page_alone(study, inline):
    results = lspsearch.run(study, ["search.trials=1", "training.steps=40", "erf=true"])
    folder = lspsearch.report(results).parent
    assert [field.stage for field in results.fields] == [1, 2]
    holding = {path.relative_to(folder).as_posix() for path in folder.rglob("*.svg") if "<image" in path.read_text()}
    assert holding == {"figures/erf.svg", "predictions/predictions.svg"}
    assert "<image" in (folder / "predictions/index.html").read_text()
    assert str(Path.cwd()) not in (folder / "index.html").read_text()
    _, truth, predicted = map(samples.pixels, results.exhibits["0"].strips)
    accuracy = 100 * (truth == predicted)[truth != 255].mean()
    assert accuracy == pytest.approx(results.trials[0].pixel_accuracy, abs=2)  # the samples are the whole split

    inline.clear()
    again = lspsearch.run(folder / "study.yaml", ["data.path=data", "storage=other.db", "erf=false"])
    assert (again.definition, again.trials[0].miou) == (results.definition, results.trials[0].miou)
    (folder / "figures/mine.svg").write_text("mine")
    lspsearch.report(again)
    assert ((folder / "figures/mine.svg").exists(), (folder / "figures/erf.svg").exists()) == (True, False)


def test_the_answer_and_the_plots_have_the_stored_numbers():
    results = simulated.study("s", "ab", search=SEARCH, limits={"latency_ms": 4})
    best, [answer, *_] = results.front[0], sections.document(results).sections
    assert f"take trial {best.number}, with {best.miou:.1f} mIoU ({best.miou_low:.1f} to" in answer.paragraphs[0]
    assert answer.paragraphs[-1].startswith("Not shown")
    [axes] = figures.pareto(results, "latency_ms").axes
    drawn = {tuple(point) for line in axes.lines if line.get_gid() for point in line.get_xydata().tolist()}
    assert drawn == {(row.latency_ms, row.miou) for row in results.trials if row.state == "COMPLETE"}
    bars = {tuple(bar[:, 1]) for bars in axes.collections for bar in bars.get_segments()}
    assert bars == {(row.miou_low, row.miou_high) for row in results.front}
    [causes] = next(one for one in sections.document(results).sections if one.title.startswith("Failed")).listings
    assert [cells[0] for cells in causes.table.rows] == [r.label for r in results.trials if r.state != "COMPLETE"] != []
    with pytest.raises(UserError, match="needs an ablation"):
        figures.forest(results)


def test_an_ablations_map_and_lines_have_its_differences():
    results = simulated.study("a", "ab", ablation={"vary": {"width": [32, 128], "kernel": [3, 7], "depth": [2, 6]}})
    cells = {(r.parameters["width"], r.parameters["kernel"]): r for r in results.trials if r.parameters["depth"] == 6}
    [mesh] = figures.heat_map(results, "width", "kernel").axes[0].collections
    expected = [[cells[width, kernel].difference or 0 for width in (32, 128)] for kernel in (3, 7)]
    assert mesh.get_array().tolist() == expected
    lines = [line.get_ydata() for line in figures.lines(results, "width", "kernel").axes[0].lines[1:]]
    np.testing.assert_allclose(lines, [[cells[width, kernel].miou for width in (32, 128)] for kernel in (3, 7)])


@pytest.mark.parametrize(
    ("classes", "asked"),
    [
        (2, {"search": {"trials": 1, "sampler": "random"}}),
        (150, {"search": SEARCH, "baselines": ["dsnet-cpu"], "limits": {"latency_ms": 6}}),
        (2, {"ablation": {"vary": {"kernel": [3, 5, 7, 9, 11], "training.boundary_weight": [1, 1.25, 2]}}}),
    ],
)
def test_no_label_is_clipped_or_runs_into_another(classes, asked):
    results = simulated.study("s", [f"a class with a long name, {n}" for n in range(classes)], **asked)
    document = sections.document(results)
    for plot in [document.private, *(plot for section in document.sections for plot in section.plots)]:
        figure, boxes = plot.draw(), []
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Text, "draw", lambda label, _, boxes=boxes: boxes.append(label))
            figure.draw_without_rendering()
        boxes = [(t.get_text(), t.get_window_extent()) for t in set(boxes) if t.get_visible() and t.get_text().strip()]
        assert figure.get_figwidth() <= 3.3
        assert [t for t, box in boxes if not all(figure.bbox.padded(0.5).contains(*p) for p in box.corners())] == []
        touching = [(a, b) for (a, x), (b, y) in itertools.combinations(boxes, 2) if x.padded(-0.5).overlaps(y)]
        assert touching == [], plot.name


def test_a_comparison_says_where_studies_cannot_be_compared():
    few = {"sampler": "random", "trials": 2}
    first = simulated.study("first", "ab", search=few)
    longer = simulated.study("longer", "ab", search=few, training={"steps": 400}, profile={"threads": 2})
    done = cli("report", "first", "longer")
    expected = [
        "Not comparable in mIoU: the studies differ in recipe (training.steps).",
        "Not comparable in latency: the studies differ in device (profile.threads).",
    ]
    assert done.stderr.splitlines() == expected
    assert " ".join(expected) in Path(done.stdout.strip()).read_text()
    other = simulated.study("other", "abc", search=few)
    assert {difference.topic for difference in comparison.differences([first, other])} == {"data"}
    assert "not comparable" not in figures.overlay([first, longer], "gflops").axes[0].get_xlabel()
    assert "not comparable" in figures.overlay([first, longer], "latency_ms").axes[0].get_xlabel()

    doubled = [replace(row, latency_ms=2 * row.latency_ms) for row in first.trials]
    slower = replace(first, trials=doubled, reference_ms={size: 2 * ms for size, ms in first.reference_ms.items()})
    assert comparison.differences([first, slower]) == []
    assert comparison.on_one_scale([first, slower])[1].trials[0].latency_ms == first.trials[0].latency_ms
