"""The refiners by name. Each is `module:function`, loaded on first use; see `refinement.Refiner` for the signature."""

REFINERS = {
    "dcgmm": "artstream.batch.neural:vade_then_dcgmm",
    "vade": "artstream.batch.neural:vade",
    "kmeans": "artstream.batch.classical:kmeans",
    "kmedians": "artstream.batch.classical:kmedians",
    "kmedoids": "artstream.batch.classical:kmedoids",
    "gmm": "artstream.batch.classical:gmm",
    "spectral": "artstream.batch.classical:spectral",
    "single": "artstream.batch.agglomerative:single",
    "complete": "artstream.batch.agglomerative:complete",
    "average": "artstream.batch.agglomerative:average",
    "centroid": "artstream.batch.agglomerative:centroid",
    "ward": "artstream.batch.agglomerative:ward",
    "divisive": "artstream.batch.classical:divisive",
    "dbscan": "artstream.batch.classical:dbscan",
    "hdbscan": "artstream.batch.classical:hdbscan",
    "latent-affinity": "artstream.batch.latent_affinity:refiner",
    "scaled-affinity": "artstream.batch.scaled_affinity:refiner",
}
