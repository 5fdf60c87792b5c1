"""Each row beside its peer, in one run. All inputs are generated, unless --photos or --features are given."""

import argparse
import os
import platform
import tempfile
from importlib.util import find_spec
from pathlib import Path

from speed_learners import art, kmeans, stream, variants
from speed_pipeline import images, ray, report, restart, single, state
from speed_state import corrections, repair

PARTS = art, variants, kmeans, images, single, stream, state, corrections, repair, restart, report, ray
NEEDS = {"art": "artlib", "variants": "artlib", "ray": "ray"}


def main() -> None:
    parts = {part.__name__: part for part in PARTS}
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(parts)} (default: all)")
    parser.add_argument("--photos", type=Path, help="a folder of JPEG photographs")
    parser.add_argument("--features", type=Path, help="an .npz of real features")
    parser.add_argument("--items", type=int, default=1_000_000, help="the length of the long streams")
    options = parser.parse_args()
    print(f"{platform.machine()}, {os.process_cpu_count()} cores")
    print(f"{'items a second':52}{'ours':>12}{'peer':>12}{'ratio':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        for name in options.parts or parts:
            if name in NEEDS and find_spec(NEEDS[name]) is None:
                print(f"{name}: skipped, since it needs {NEEDS[name]}, which installs on Python 3.14 only")
            else:
                parts[name](options)


if __name__ == "__main__":
    main()
