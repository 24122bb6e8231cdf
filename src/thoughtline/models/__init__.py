"""Local and remote models. Their libraries are imported when a model is first used."""
