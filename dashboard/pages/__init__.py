"""One file a page. `page` gives what is shown, and `table` the same figures for the API."""
