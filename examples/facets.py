"""MFC-VAE on tinted digits: one facet clusters them by shape, and the other by colour.

python examples/facets.py
"""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import homogeneity_score

from artstream import MFCVAE

grey, digit = load_digits(return_X_y=True)
colour, tints = np.random.default_rng(0).integers(0, 3, len(digit)), 0.4 + 0.6 * np.eye(3)
X = (grey[:, :, None] / 16 * tints[colour, None]).reshape(len(digit), -1)

model = MFCVAE((20, 3), hidden=(64, 64), batch_size=64, epochs=4, random_state=0).fit(X)
for facet, labels in enumerate(model.labels_.T):
    print(
        f"facet {facet}: digit {homogeneity_score(digit, labels):.2f}, colour {homogeneity_score(colour, labels):.2f}"
    )

recoloured = model.swap(X, np.roll(X, 1, axis=0), facet=1)  # each digit, in the colour of the one before
print(
    "took the other's colour:", np.mean(recoloured.reshape(-1, 64, 3).sum(axis=1).argmax(axis=1) == np.roll(colour, 1))
)
