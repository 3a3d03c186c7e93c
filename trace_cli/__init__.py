"""Forensic tracing of synthetic speech."""
