"""Noticing what people should hear of, and the outbox that holds it until they have."""
