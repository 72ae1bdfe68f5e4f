"""Failures that a user can mend. The pages and the command line show their message and no traceback."""


class NumLensError(Exception):
    """The message names the cause and says what to do."""


class InputError(NumLensError, ValueError):
    """Something typed, pasted or uploaded cannot be used."""


class ModelError(NumLensError):
    """A model cannot be found, downloaded, loaded or run."""


class StoredFileError(NumLensError):
    """A stored file is damaged, of an unknown format version, or made for another model or prompt."""


class Cancelled(NumLensError):
    """A job was stopped on request. Its finished shards are kept."""
