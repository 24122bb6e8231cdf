"""Pure functions over text: no store and no model."""
