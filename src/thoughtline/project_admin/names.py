"""Checks the name of a project that an admin wants to manage."""

from thoughtline.session import Session
from thoughtline.text.values import check_project


def administered(session: Session, name: object) -> str:
    """Validate the name, and check that the session has admin rights for that project."""
    session.grant.require("admin")
    checked = check_project(name)
    session.grant.require_project(checked)
    return checked
