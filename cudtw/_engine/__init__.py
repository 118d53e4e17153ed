"""Runs a job on a device."""
