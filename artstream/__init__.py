"""Cluster an endless stream of images, with no labels and no cluster count."""

from artstream.lazy import lazy_names

__getattr__, __all__ = lazy_names(
    {
        "Agglomerative": "artstream.estimators.classical.agglomerative",
        "ArtstreamError": "artstream.errors",
        "COPER": "artstream.estimators.multiview.coper",
        "Contradiction": "artstream.errors",
        "Damaged": "artstream.errors",
        "DCGMM": "artstream.estimators.neural.dcgmm",
        "DualVigilanceART": "artstream.estimators.art.fuzzy_art",
        "Event": "artstream.store.events",
        "FuzzyART": "artstream.estimators.art.fuzzy_art",
        "FuzzyARTMAP": "artstream.estimators.art.fuzzy_art",
        "HypersphereART": "artstream.estimators.art.hypersphere",
        "Item": "artstream.ingest.sources.item",
        "KMedians": "artstream.estimators.classical.medians",
        "KMedoids": "artstream.estimators.classical.medians",
        "LatentAffinity": "artstream.estimators.affinity.latent",
        "LinearCOPER": "artstream.estimators.multiview.linear_coper",
        "MFCVAE": "artstream.estimators.neural.mfcvae",
        "Match": "artstream.results",
        "NotErased": "artstream.errors",
        "OnlineKMeans": "artstream.estimators.kmeans",
        "Pipeline": "artstream.pipeline",
        "Reader": "artstream.ingest.sources.reader",
        "Result": "artstream.results",
        "RiverClusterer": "artstream.estimators.river",
        "ScaledAffinity": "artstream.estimators.affinity.scaled",
        "StateMoved": "artstream.errors",
        "StreamClusterer": "artstream.model.clusterer",
        "VaDE": "artstream.estimators.neural.vade",
        "write_report": "artstream.review.report",
    }
)
