"""Kafka as a bus, and the ways on and off it. aiokafka runs on a thread of its own; callers are synchronous."""
