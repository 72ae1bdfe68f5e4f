"""The figures of `numlens.analyses`, which are drawn beside their studies."""

from numlens.analyses.confounds.view import confound_margins
from numlens.analyses.conversion.view import rival_fits, slopes_by_gap, triangle
from numlens.analyses.replies.view import reply_accuracy
from numlens.analyses.tipping.view import tipping_curve
from numlens.analyses.tipping_map.view import exchange_rates, numeral_slopes

__all__ = [
    "confound_margins",
    "exchange_rates",
    "numeral_slopes",
    "reply_accuracy",
    "rival_fits",
    "slopes_by_gap",
    "tipping_curve",
    "triangle",
]
