"""The failures a user can mend. Their messages are shown as they are."""


class Refused(Exception):
    """The request cannot be carried out; the message names the cause and the mend."""


class Forbidden(Refused):
    """The user's role or enrolment does not allow this."""


class NotFound(Refused):
    """No such thing, or none that this user may know of."""
