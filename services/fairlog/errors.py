"""The errors that are meant for people. The CLI prints them as one line, with no traceback."""


class FairlogError(Exception):
    """Something that the user can mend. Its message names the cause and the cure."""

    exit_status = 1

    def __reduce__(self) -> tuple[object, ...]:
        """Unpickled without `__init__`, whose arguments a subclass may have changed."""
        return type(self).__new__, (type(self),), {"args": self.args, **vars(self)}


class InputError(FairlogError):
    """A file or an argument cannot be used."""

    exit_status = 2


class UnavailableError(FairlogError):
    """Kafka, Redis or a service cannot be reached."""
