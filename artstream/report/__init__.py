"""The HTML report, and the review page that serves the same view live."""
