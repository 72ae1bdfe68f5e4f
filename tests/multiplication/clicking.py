"""Clicks in Streamlit's test runner."""

import sys

from numlens.core import tasks


def rerun(page, wait=True):
    """Once all loading and all jobs have ended."""
    for task in tasks.beginning_with("") if wait else ():
        task.wait()
    main = sys.modules["__main__"]
    try:
        page.run()
    finally:
        sys.modules["__main__"] = main
    assert not page.exception
    return page


def buttons(page):
    return {button.label: button for button in page.button}


def click(page, label):
    """And wait for what it starts."""
    buttons(page)[label].click()
    return rerun(rerun(page))
