"""Input validation: from the containers that users hold to batches on a device, and back to the shape of results."""
