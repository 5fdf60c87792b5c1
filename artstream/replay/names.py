"""What `replay` offers, by name. Nothing heavy is loaded here, so that `--help` is quick."""

DATASETS = ("mnist", "fashion-mnist", "cifar10", "cifar100", "imagenette")
SCENARIOS = ("shuffled", "class-incremental", "blurred", "long-tailed", "bursts", "returning")
DEFAULT_METHODS = ("ours", "fuzzy-art", "online-kmeans", "minibatch-kmeans", "birch", "birch-ward", "kmeans")
METHODS = (
    *DEFAULT_METHODS,
    "ours-k",
    "dbstream",
    "river-kmeans",
    "streamkmeans",
    "clustream",
    "denstream",
    "artmap",
    "ncm",
)
