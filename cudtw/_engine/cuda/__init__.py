"""The GPU engine: compile, plan, launch."""
