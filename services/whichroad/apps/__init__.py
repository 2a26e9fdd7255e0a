"""The programs: one table of stages, wired as `match`, as `serve` or as services on Kafka."""
