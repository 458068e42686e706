"""Actions on the web."""

from actions.base import Action

ACTIONS: tuple[type[Action], ...] = ()
