"""The driver: one implementation for every hardware back end."""
