"""Accepts the access tokens of a team's own identity provider, as an OAuth resource server."""
