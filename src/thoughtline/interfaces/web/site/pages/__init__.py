"""The page handlers, one module for each section of the site. Importing them registers them."""

from thoughtline.interfaces.web.site.pages import (  # noqa: F401
    brief,
    erase,
    intents,
    journal,
    overview,
    recall,
    reviews,
    thoughts,
    topics,
)
