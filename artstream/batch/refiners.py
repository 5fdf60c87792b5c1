"""The refiners by name. Each is `module:function`, loaded on first use; see `refinement.Refiner` for the signature."""

REFINERS = {
    "dcgmm": "artstream.batch.neural:vade_then_dcgmm",
    "vade": "artstream.batch.neural:vade",
}
