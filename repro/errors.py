"""The error that commands show as a line of text, without a traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A mistake in the user's input or surroundings. The message names the cause and the mend."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> UserError:
    """The error for a name that is none of `choices`, suggesting the nearest."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return UserError(f"Unknown {kind} '{name}'. Did you mean '{by_folded[nearest[0]]}'?")
    listed = ", ".join(list(by_folded.values())[:40]) + (", ..." if len(by_folded) > 40 else "")
    return UserError(f"Unknown {kind} '{name}'. Choose from: {listed}.")
