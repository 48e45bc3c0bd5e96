"""The report: one HTML page that holds everything it shows, runs no script and makes no request."""

from nearkin.report.page import render

__all__ = ["render"]
