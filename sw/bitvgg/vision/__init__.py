"""Photographs and cameras: reading, preprocessing, training sets, detection and the HTTP service."""
