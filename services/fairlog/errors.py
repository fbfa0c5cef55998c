"""The errors that are meant for people. The CLI prints each as one line, with no traceback."""


class FairlogError(Exception):
    """Something that the user can mend. Its message names the cause and the cure."""

    exit_status = 1

    @property
    def lines(self) -> list[str]:
        return [str(self)]

    def __reduce__(self) -> tuple[object, ...]:
        """Unpickled without `__init__`, whose arguments a subclass may have changed."""
        return type(self).__new__, (type(self),), {"args": self.args, **vars(self)}


class InputError(FairlogError):
    """A file or an argument cannot be used."""

    exit_status = 2


class ProblemsError(InputError):
    """Each of its arguments is one problem."""

    @property
    def lines(self) -> list[str]:
        return list(self.args)

    def __str__(self) -> str:
        return "\n".join(self.args)


class UnavailableError(FairlogError):
    """Kafka, Redis or a service cannot be reached."""
