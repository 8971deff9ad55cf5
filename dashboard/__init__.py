"""The interfaces to the engine: pages, API, report and command line."""
