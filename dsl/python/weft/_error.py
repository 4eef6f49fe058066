class Error(RuntimeError):
    """Every failure that Weft reports. Decide by `code`, since the wording may change."""

    def __init__(self, text: str, code: str = "bad_argument", cause: str = "", hint: str = "", place: str = "") -> None:
        super().__init__(text)
        self.code = code
        """As in "bad_schedule"."""
        self.cause = cause or text
        self.hint = hint
        """What to do about it. It may be empty."""
        self.place = place
        """The "file:line:column" in a schedule, or empty."""


def refusal(cause: str, hint: str, code: str = "bad_argument") -> Error:
    return Error(f"{cause}\nhint: {hint}", code, cause, hint)
