"""Tables in, tables out: spec → read → split → fit → intervals → audit → store."""
