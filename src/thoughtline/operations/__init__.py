"""What remote callers can do. Each operation is declared once, for MCP and for REST."""

from thoughtline.operations import keeping, reading, reviewing, writing  # noqa: F401 (they add theirs)
from thoughtline.operations.declaring import OPERATIONS, Operation

__all__ = ["OPERATIONS", "Operation"]
