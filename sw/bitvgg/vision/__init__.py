"""Finding objects in photographs and video: detection, photo sets, rendered scenes and the service."""
