"""`fissure import`: runs an nvFuser script without a GPU, and records it as a case."""
