import re

import numpy as np
import pytest
from making import MARKUP, blobs

from artstream import Item, Pipeline, write_report
from artstream.review.item_table import ItemTable
from artstream.review.near_duplicates import near_duplicates


@pytest.mark.parametrize("width", [1300, 360])
def test_the_report_is_whole_and_offline(cli, state, page, tmp_path, width):
    cli("report", "--state", state, "--output", "out.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((tmp_path / "out.html").as_uri())
    assert page.inner_text("h1") == "201 items in 3 clusters"
    assert page.locator("#clusters h3 bdi").first.text_content() == MARKUP
    assert page.locator("#clusters h3 small").all_inner_texts()[1:] == ["40 items", "30 items"]
    assert page.locator("#clusters img").count() == 3 * 3 * 6
    assert page.evaluate("Promise.all([...document.images].map(i => (i.loading = 'eager', i.decode()))).then(() => 1)")
    assert page.locator("#map path").count() == page.locator("#timeline svg").count() == 3
    assert page.locator("#related .label").count() == 3
    assert page.locator("#novel img").count() == 24
    assert "bad<i>.png" in page.inner_text("#failed td")
    assert page.locator("#duplicates img").count() >= 2
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert [url for url in requests if not url.startswith("data:")] == [page.url]


@pytest.mark.parametrize("count", [0, 1, 2, 7, 40])
def test_few_or_identical_items(tmp_path, count):
    with Pipeline(refiner="none") as pipeline:
        list(pipeline.run(Item(i, np.array([1.0 + i])) for i in range(count)))
        write_report(pipeline, tmp_path / "out.html")
    assert re.search(rf"<h1>{count} items? in", (tmp_path / "out.html").read_text())


def test_only_an_earlier_report_is_replaced(cli, state, tmp_path):
    (tmp_path / "mine.html").write_text("mine")
    for path in ("mine.html", state, "no/such.html"):
        assert str(path) in cli("report", "--state", state, "-o", path, status=1).err
    assert (tmp_path / "mine.html").read_text() == "mine"
    for _ in range(2):
        cli("report", "--state", state)


def test_near_duplicates_are_found_and_nothing_else():
    X, _ = blobs(3, 900, noise=0.12)
    duplicates = X[[5, 5, 2000]] + np.random.default_rng(1).normal(0, 0.01, (3, 48))
    with Pipeline(refiner="none", memory=256) as pipeline:
        list(pipeline.run(Item(i, x) for i, x in enumerate([*X, *duplicates, X[77]])))
        table = ItemTable(pipeline.state)
        table.update()
        assert sorted((group - 1).tolist() for group in near_duplicates(table)) == [
            [5, 2700, 2701],
            [77, 2703],
            [2000, 2702],
        ]
