"""Methods that improve proposed clusters, and the guard that judges them."""
