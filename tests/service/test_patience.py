import pytest

from fairlog.errors import InputError, UnavailableError
from fairlog.service.patience import Patience


def failing(*errors):
    left = list(errors)

    async def work():
        if left:
            raise left.pop(0)
        return "done"

    return work


async def test_an_outage_is_told_once_when_it_begins_and_once_when_it_ends():
    told, first = [], UnavailableError("first")
    assert await Patience(None, told.append).ride_out(failing(first, UnavailableError("second"))) == "done"
    assert told == [first, None]


async def test_the_last_error_is_raised_once_patience_is_spent_unless_it_is_for_ever():
    with pytest.raises(UnavailableError, match="away"):
        await Patience(0).ride_out(failing(UnavailableError("away")))
    assert await Patience(0).ride_out(failing(UnavailableError("away")), for_ever=True) == "done"


async def test_an_error_that_will_not_pass_is_no_outage():
    told = []
    with pytest.raises(InputError):
        await Patience(None, told.append).ride_out(failing(InputError("wrong")))
    assert told == []
