"""Pictures that explain a nearest-neighbour model.

Each function draws on ``ax``, or on a new figure, and returns a `Display` of the figure's parts. None calls ``show``.
Classes differ in shape as well as colour, and users' labels are drawn as typed.
"""

from nearkin.plot.boundary import decision_boundary
from nearkin.plot.canvas import Display
from nearkin.plot.curve import elbow, error_curve
from nearkin.plot.mistakes import confusion_matrix, residuals
from nearkin.plot.votes import neighbors

__all__ = ["Display", "confusion_matrix", "decision_boundary", "elbow", "error_curve", "neighbors", "residuals"]
