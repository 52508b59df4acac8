"""One interface to every way of running a model."""

from .backend import Backend
from .kind import BackendKind
from .opening import backend_kinds, backends_using, open_backend

__all__ = ["Backend", "BackendKind", "backend_kinds", "backends_using", "open_backend"]
