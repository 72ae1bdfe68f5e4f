"""The Talk page: the figures that a speaker pinned, in order, and presenter mode."""

from numlens.analyses.talk.page import PRESENTER
from numlens.errors import StoredFileError
from numlens.ui import talk
from numlens.ui.frame import frame
from numlens.ui.text import problem

with frame(PRESENTER.options) as state:
    try:
        pinned = talk.current()
    except StoredFileError as error:
        problem(str(error))
        talk.start_again()
    else:
        if pinned.slides and state.options.slide is not None:
            talk.play(state, pinned)
        else:
            talk.arrange(state, pinned)
