"""Running commands."""

from actions.base import Action

ACTIONS: tuple[type[Action], ...] = ()
