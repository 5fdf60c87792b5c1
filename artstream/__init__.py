"""Cluster an endless stream of images, with no labels and no cluster count."""

from artstream.lazy import lazy_names

__getattr__, __all__ = lazy_names(
    {
        "ArtstreamError": "artstream.errors",
        "Contradiction": "artstream.errors",
        "DCGMM": "artstream.batch.dcgmm",
        "Event": "artstream.store.summary",
        "FuzzyART": "artstream.online.fuzzy_art",
        "FuzzyARTMAP": "artstream.online.fuzzy_art",
        "Item": "artstream.sources.item",
        "OnlineKMeans": "artstream.online.kmeans",
        "Pipeline": "artstream.pipeline",
        "Reader": "artstream.sources.reader",
        "Result": "artstream.results",
        "StreamClusterer": "artstream.continual.clusterer",
        "VaDE": "artstream.batch.vade",
    }
)
