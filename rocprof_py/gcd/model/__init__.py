"""Caches and time: one event-driven model that reads the waves' records, and the counters that follow from
it."""
