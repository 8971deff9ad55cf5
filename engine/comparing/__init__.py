"""Two runs side by side, and the gate that sets one against another."""
