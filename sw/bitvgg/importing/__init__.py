"""What importing a network takes that knows no framework: what its input and outputs mean, and the check.

A front end implements `SourceNetwork`. `import_network` does the rest, for the command and for Python alike.
"""

from .flow import Imported, convert, import_network
from .options import ImportOptions
from .report import ImportReport

__all__ = ["ImportOptions", "ImportReport", "Imported", "convert", "import_network"]
