"""Background work. Each job is a fresh process, because a fork after Polars or OpenMP has started hangs."""
