"""One file a page. `registry.py` declares each of them."""
