"""VaDE and DC-GMM on raw pixels, as in their papers. The last epoch of every run counts; labels choose nothing.

python scripts/papers.py vade MNIST.npz
python scripts/papers.py dcgmm MNIST.npz|FOLDER_OF_IDX_FILES
"""

import argparse
import gzip
import time
from pathlib import Path

import numpy as np

from artstream import DCGMM, VaDE
from artstream.replay.metrics import accuracy

TRAINING, PAIRS = 60_000, 6_000


def pixels(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """70,000 rows in [0, 1], the training split first."""
    if path.is_dir():

        def read(kind: str, header: int) -> np.ndarray:
            files = (path / f"{split}-{kind}-ubyte.gz" for split in ("train", "t10k"))
            return np.concatenate(
                [np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8, offset=header) for f in files]
            )

        x, y = read("images-idx3", 16), read("labels-idx1", 8)
    else:
        x, y = (np.load(path)[name] for name in "xy")
    return x.reshape(len(y), -1) / np.float32(255), y


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", choices=("vade", "dcgmm"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--init", choices=("graph", "gmm"), default="graph")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    X, y = pixels(options.data)
    scores = []
    for seed in range(options.seeds):
        start = time.perf_counter()
        settings = {
            "decoder": "bernoulli",
            "pretrain_epochs": 8,
            "epochs": 5 if options.model == "vade" else 16,
            "init": options.init,
            "random_state": seed,
        }
        if options.model == "vade":
            scores.append(accuracy(y, VaDE(10, **settings).fit_predict(X)))
        else:
            pairs = np.random.default_rng(seed).integers(0, TRAINING, (PAIRS, 2))
            same = y[pairs[:, 0]] == y[pairs[:, 1]]
            model = DCGMM(10, **settings).fit(X[:TRAINING], must_link=pairs[same], cannot_link=pairs[~same])
            scores.append(accuracy(y[TRAINING:], model.predict(X[TRAINING:])))
        print(f"seed {seed}: ACC {scores[-1]:.4f} in {time.perf_counter() - start:.0f} s", flush=True)
    print(f"mean ACC {np.mean(scores):.4f}")


if __name__ == "__main__":
    main()
