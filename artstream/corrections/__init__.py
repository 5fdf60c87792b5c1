"""Users' corrections: the log, the constraints that follow from it, and questions to ask."""
