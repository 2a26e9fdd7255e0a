"""Kafka as a bus, and the ways on and off it. aiokafka has its own thread; callers are synchronous."""
