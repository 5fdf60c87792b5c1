"""COPER, with two backbones' vectors of the same pictures as its views. Prints each id with its cluster.

artstream embed photos -o dino.npz
artstream embed photos -o resnet.npz --backbone resnet18
python examples/two_backbones.py 10 dino.npz resnet.npz
"""

import sys

import numpy as np

from artstream import COPER

files = [np.load(path) for path in sys.argv[2:]]
if any(not np.array_equal(file["id"], files[0]["id"]) for file in files):
    sys.exit("The files must hold the same pictures, in the same order.")
labels = COPER(int(sys.argv[1]), random_state=0).fit_predict([file["x"] for file in files])
for id, label in zip(files[0]["id"], labels, strict=True):
    print(id, label)
