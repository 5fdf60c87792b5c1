"""The verbs of correction, and what each takes."""

VERBS = {
    "name": ("cluster", "name"),
    "confirm": ("cluster",),
    "merge": ("cluster", "cluster"),
    "split": ("cluster",),
    "move": ("item", "cluster"),
    "reject": ("item",),
    "link": ("item", "item"),
    "separate": ("item", "item"),
    "forget": ("item",),
    "undo": ("number",),
}
