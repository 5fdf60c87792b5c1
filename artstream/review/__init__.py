"""The live review page and the HTML report, over a read-only view of a state."""
