"""Items that belong nowhere: null from `predict`, and outlier scores in an export."""

import numpy as np
import pytest
from making import blobs

from artstream import ArtstreamError, Item, Pipeline

X, Y = blobs(3, 400)


def items(rows, first=0):
    return [Item(id, row) for id, row in enumerate(rows, first)]


def test_predict_gives_null_above_the_novelty_limit(tmp_path, cli):
    odd = X[600:700] + 0.6 * np.eye(48)[20]
    with Pipeline(tmp_path / "s.db", refiner="none") as pipeline:
        list(pipeline.run(items(X[:600])))

        def null_share(rows, **limit):
            return np.mean([result.cluster is None for result in pipeline.predict(items(rows), **limit)])

        assert null_share(X[600:]) < 0.06
        assert null_share(odd) > 0.9
        assert null_share(odd, max_novelty=1) < null_share(odd)
        assert null_share(X[600:], max_novelty=0) == 1
        assert null_share(X[:600], max_novelty=0) == 0
        with pytest.raises(ArtstreamError, match="from 0 to 1"):
            null_share(odd, max_novelty=2)
    np.save(tmp_path / "known.npy", X[600:610])
    lines = cli("predict", "known.npy", "--max-novelty", "0", "--state", "s.db").lines
    assert [line["cluster"] for line in lines] == [None] * 10


@pytest.mark.parametrize("memory", [128, 8192])
def test_outliers_score_highest_until_they_have_company(memory):
    junk = np.eye(48, dtype=np.float32)[10:15]
    with Pipeline(refiner="none", memory=memory) as pipeline:
        list(pipeline.run(items(np.vstack([junk, X[:600]]))))
        scores = np.array([result.line()["outlier"] for result in pipeline.export()])
        assert 0 <= scores[5:].min() <= scores[5:].max() < scores[:5].min() <= 1
        company = junk[0] + np.random.default_rng(0).normal(0, 0.05, (40, 48))
        list(pipeline.run(items(company, 1000)))
        assert next(pipeline.export()).outlier < 0.5
