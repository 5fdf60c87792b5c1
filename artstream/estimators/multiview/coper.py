"""Deep COPER, as a scikit-learn estimator."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn
from torch.nn import functional

from artstream.estimators.multiview.coper_losses import correlation, permutations, reliable_targets
from artstream.estimators.multiview.views import as_views, starting_labels
from artstream.estimators.neural.likelihood import Likelihood
from artstream.estimators.neural.training import NeuralClusterer, dense, train
from artstream.numeric.validation import check_enough, unfit


class _Network(nn.Module):
    def __init__(self, views: list[Tensor], widths: list[int], n_clusters: int, generator: torch.Generator) -> None:
        super().__init__()
        self.data: Any = nn.ModuleList(Likelihood(view, bernoulli=False) for view in views)
        self.encoders = nn.ModuleList(dense([view.shape[1], *widths], generator, normed=True) for view in views)
        self.fusion = nn.Parameter(torch.zeros(len(views), device=generator.device))
        self.head = dense([widths[-1], 128, n_clusters], generator)

    def embed(self, views: Sequence[Tensor], noise: float = 0, generator: Any = None) -> list[Tensor]:
        layers = zip(self.encoders, self.data, views, strict=True)
        return [encoder(data.scaled(data.blur(view, noise, generator))) for encoder, data, view in layers]

    def fuse(self, embeddings: list[Tensor]) -> Tensor:
        return torch.stack([functional.normalize(H) for H in embeddings], dim=2) @ self.fusion.softmax(0)

    def logits(self, embeddings: list[Tensor]) -> Tensor:
        """From all of the views, or from a single one."""
        fused = self.fuse(embeddings) if len(embeddings) > 1 else functional.normalize(embeddings[0])
        return self.head(fused * fused.shape[1] ** 0.5)


class COPER(NeuralClusterer):
    """Correlation-based permutations (Eisenberg, Svirsky and Lindenbaum, 2025): deep clustering of two or more views.

    An encoder per view is trained for `pretrain_epochs` so that the views correlate. A shared head then starts from
    `views.starting_labels`, and for `epochs` everything learns from labels on which the views agree, and from pairs
    made by shuffling within those clusters. Clusters are taken to be of about equal size.

    latent: the width of an embedding; by default 24, or `n_clusters` if that is more.
    threshold: the cosine to a cluster's centre that makes a label reliable.
    permutation_weight: of the shuffled pairs; 0 leaves them out.
    head_only: keep the labels' gradient from the encoders, as the authors' code does.
    `noise` is as in `VaDE`. Views are given as for `LinearCOPER`.

    >>> X = np.random.default_rng(0).normal(size=(200, 8)) + 6 * (np.arange(200) % 2)[:, None]
    >>> labels = COPER(2, pretrain_epochs=2, epochs=2, random_state=0).fit_predict([X[:, :3], X[:, 3:]])
    >>> bool((labels[::2] != labels[1::2]).all())
    True
    """

    network_: _Network

    def __init__(
        self,
        n_clusters: int = 10,
        *,
        latent: int | None = None,
        hidden: tuple[int, ...] = (256,),
        noise: float = 0.6,
        threshold: float = 0.5,
        permutation_weight: float = 1.0,
        head_only: bool = False,
        pretrain_epochs: float = 16,
        epochs: float = 20,
        batch_size: int = 512,
        learning_rate: float = 1e-3,
        cuts: Sequence[int] | None = None,
        device: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.latent = latent
        self.hidden = hidden
        self.noise = noise
        self.threshold = threshold
        self.permutation_weight = permutation_weight
        self.head_only = head_only
        self.pretrain_epochs = pretrain_epochs
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.cuts = cuts
        self.device = device
        self.random_state = random_state

    @property
    def n_clusters_(self) -> int:
        return len(self.network_.head[-1].weight)  # type: ignore[arg-type]

    def fit(self, X: Any, y: None = None) -> Self:
        unfit(self)
        return self.partial_fit(X)

    def partial_fit(self, X: Any, y: None = None) -> Self:
        """Train on these rows. After a first call, only the last stage is run."""
        self._prepare(("n_clusters",), ("pretrain_epochs", "noise", "threshold", "permutation_weight"))
        views = [self._tensor(view) for view in as_views(self, X, np.float32, learning=True)]
        fresh = not hasattr(self, "network_")
        check_enough(len(views[0]), max(self.n_clusters, 2) if fresh else 2)
        generator, count = self._generator(), max(self.n_clusters - 1, 1)
        widths = [*self.hidden, self.latent or max(24, self.n_clusters)]
        network = _Network(views, widths, self.n_clusters, generator) if fresh else self.network_

        def stage(epochs: float, labelling: Callable[[np.ndarray, list[Tensor]], Tensor | float]) -> float:
            def loss(rows: np.ndarray) -> Tensor:
                embeddings = network.embed([view[rows] for view in views], self.noise, generator)
                return labelling(rows, embeddings) - correlation(embeddings, count)

            late = train(
                network.train().parameters(), loss, lambda: self._epoch(len(views[0])), epochs, self.learning_rate
            )
            network.eval()
            return late

        if fresh:
            stage(self.pretrain_epochs, lambda *_: 0.0)
            labels = self._tensor(
                starting_labels([view.cpu().numpy() for view in views], self.n_clusters, self.random_)
            )
            stage(
                max(3, self.pretrain_epochs / 4),
                lambda rows, Hs: self._cross_entropy(network, Hs, [labels[rows]] * len(Hs)),
            )
        self.loss_ = stage(self.epochs, lambda _, embeddings: self._self_labelling(network, embeddings, count))
        self.network_ = network
        self.labels_ = self.predict(X)
        return self

    def _cross_entropy(self, network: _Network, embeddings: list[Tensor], targets: Sequence[Tensor]) -> Tensor:
        """Of the head on each view alone, and on their fusion."""
        Hs = [H.detach() for H in embeddings] if self.head_only else embeddings
        alone = [functional.cross_entropy(network.logits([H]), target) for H, target in zip(Hs, targets, strict=True)]
        return torch.stack([*alone, functional.cross_entropy(network.logits(Hs), targets[0])]).mean()

    def _self_labelling(self, network: _Network, embeddings: list[Tensor], count: int) -> Tensor:
        targets = reliable_targets(embeddings, network.logits(embeddings).log_softmax(1), self.threshold)
        loss = self._cross_entropy(network, embeddings, targets)
        rows, clusters = permutations(targets, self.random_)
        if self.permutation_weight and len(clusters) > 4 * embeddings[0].shape[1]:
            mixed = [H[own] for H, own in zip(embeddings, rows, strict=True)]
            labels = [self._tensor(clusters)] * len(mixed)
            loss = loss + self.permutation_weight * (
                self._cross_entropy(network, mixed, labels) - correlation(mixed, count)
            )
        return loss

    def _embed(self, X: Any) -> list[Tensor]:
        check_is_fitted(self, "network_")
        return self.network_.embed([self._tensor(view) for view in as_views(self, X, np.float32)])

    @torch.no_grad()
    def transform(self, X: Any) -> np.ndarray:
        """The fused embedding."""
        embeddings = self._embed(X)
        return self.network_.fuse(embeddings).cpu().numpy()

    @torch.no_grad()
    def predict_proba(self, X: Any) -> np.ndarray:
        embeddings = self._embed(X)
        return self.network_.logits(embeddings).softmax(1).cpu().numpy()

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)
