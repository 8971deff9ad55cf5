"""Errors whose message is written for the user: it names the cause and the mend."""


class CoverlensError(Exception):
    """Shown as it is, with no traceback."""


class InputError(CoverlensError):
    """A file, setting or link that cannot be used."""


class TooFewRowsError(InputError):
    """For the level that was asked for."""


class NotNumbersError(InputError):
    """A column that must hold numbers, and mostly holds words."""


class LackingError(InputError):
    """Later rows without a column that the run needs."""


class UnmatchableError(InputError):
    """A file of true values that has no such column, or no key."""


class NotFoundError(CoverlensError):
    """No such run, study, job or upload."""


class DeletedError(NotFoundError):
    """It was there once."""


class NotApplicableError(CoverlensError):
    """A fair question that this run cannot answer, such as folds of imported predictions."""


class WithheldError(CoverlensError):
    """A view that would give away rows which are not public."""


class StoreError(CoverlensError):
    """The store cannot be written, or something in it cannot be read."""
