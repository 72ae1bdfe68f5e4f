"""The Talk page: the figures that a speaker pinned, in order, and presenter mode."""

from numlens.analyses.talk.page import PRESENTER
from numlens.errors import StoredFileError
from numlens.ui import talk
from numlens.ui.frame import frame
from numlens.ui.models import Served
from numlens.ui.text import problem

with frame(PRESENTER.options) as state:
    options = state.options
    try:
        pinned = talk.current() if options.is_current else PRESENTER.compute(options, Served())
    except StoredFileError as error:
        problem(str(error))
        if options.is_current:
            talk.start_again()
    else:
        if pinned.slides and options.slide is not None:
            talk.play(state, pinned)
        elif options.is_current:
            talk.arrange(state, pinned)
        else:
            talk.preview(state, pinned)
