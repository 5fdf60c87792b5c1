import os
import shutil

import numpy as np
import pytest
from making import COLOURS, MARKUP, encoded, picture, tar

from artstream import Item, Pipeline


@pytest.fixture(scope="session")
def made(tmp_path_factory, tiny):
    """A state of files, archive members and pictures from memory, with markup wherever a user's text goes."""
    root = tmp_path_factory.mktemp("review")
    (folder := root / MARKUP.replace("/", "")).mkdir()
    for i in range(130):
        picture("red", i).save(folder / f"{i}.png")
    shutil.copy(folder / "0.png", folder / os.fsdecode(b"copy \xff.png"))
    (folder / "bad<i>.png").write_text("text")
    (root / "green.tar").write_bytes(tar({f"<u>{i}.png": encoded(picture("green", i)) for i in range(40)}))
    with Pipeline(root / "s.db", refiner="none", n_clusters=len(COLOURS), **tiny) as pipeline:
        list(pipeline.run([folder, root / "green.tar", *(Item(i, np.array(picture("blue", i))) for i in range(30))]))
        pipeline.name(next(pipeline.export()).cluster, MARKUP)
    return root / "s.db"


@pytest.fixture
def state(made, tmp_path):
    return shutil.copy(made, tmp_path / "s.db")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """A tab in which no script may fail, and no user's text may become an element."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield page
    assert not faults
    assert not page.locator("main :is(script, u, [onerror])").count()
    page.close()
