"""HTTP: translates between the wire and the layers below, and decides nothing."""
