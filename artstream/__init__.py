"""Cluster an endless stream of images, with no labels and no cluster count."""

from artstream.lazy import lazy_names

__getattr__, __all__ = lazy_names(
    {
        "Agglomerative": "artstream.batch.agglomerative",
        "ArtstreamError": "artstream.errors",
        "COPER": "artstream.batch.coper",
        "Contradiction": "artstream.errors",
        "DCGMM": "artstream.batch.dcgmm",
        "DualVigilanceART": "artstream.online.fuzzy_art",
        "Event": "artstream.store.summary",
        "FuzzyART": "artstream.online.fuzzy_art",
        "FuzzyARTMAP": "artstream.online.fuzzy_art",
        "HypersphereART": "artstream.online.hypersphere",
        "Item": "artstream.sources.item",
        "KMedians": "artstream.batch.medians",
        "KMedoids": "artstream.batch.medians",
        "LatentAffinity": "artstream.batch.latent_affinity",
        "LinearCOPER": "artstream.batch.linear_coper",
        "MFCVAE": "artstream.batch.mfcvae",
        "Match": "artstream.results",
        "NotErased": "artstream.errors",
        "OnlineKMeans": "artstream.online.kmeans",
        "Pipeline": "artstream.pipeline",
        "Reader": "artstream.sources.reader",
        "Result": "artstream.results",
        "RiverClusterer": "artstream.online.river",
        "ScaledAffinity": "artstream.batch.scaled_affinity",
        "StateMoved": "artstream.errors",
        "StreamClusterer": "artstream.continual.clusterer",
        "VaDE": "artstream.batch.vade",
        "write_report": "artstream.report.writing",
    }
)
