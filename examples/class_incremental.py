"""A class-incremental replay of scikit-learn's digits, two classes at a time, beside two peers.

python examples/class_incremental.py
"""

from sklearn.datasets import load_digits

from artstream.replay import Dataset, Scenario, replay

pixels, digits = load_digits(return_X_y=True)
data = Dataset("digits", pixels, digits)  # for pictures: artstream.replay.load("FOLDER_OF_CLASS_FOLDERS")
report = replay(data, Scenario("class-incremental", increment=2), ["ours", "online-kmeans", "kmeans"], seeds=[0])
for name, scores in report["methods"].items():
    print(f"{name:14} forgetting {scores['forgetting']['mean']:.2f}  accuracy {scores['acc']['mean']:.2f}")
