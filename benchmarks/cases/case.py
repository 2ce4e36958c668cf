"""What a case is made of."""

from typing import NamedTuple

# The last is still a size at which no fit should take over two seconds.
SIZES = (30, 1000, 90_000)


class Peer(NamedTuple):
    """``call`` takes a case's data as keywords. If it is text, it is R and reads them by name."""

    name: str
    call: object
    robust: bool
    up_to: int = 10**5  # rows; beyond them it takes too long
    # For a peer that does only a part of the work: maps the rows to how many such parts there are.
    parts: object = None


class Case(NamedTuple):
    """``make`` maps a number of rows and a kind of data to a dict of the calls' arguments."""

    name: str
    make: object
    ours: object
    peers: tuple = ()
    sizes: tuple = SIZES
    kinds: tuple = ("dirty",)
    # How long a small fit takes depends on its sample, so this many are timed together.
    samples: int = 1


def in_r(call, *, robust, **options):
    """Return the peer for a call that begins as ``package::function(``."""
    return Peer(f"`{call.partition('(')[0].partition('::')[2]}`", call, robust, **options)
