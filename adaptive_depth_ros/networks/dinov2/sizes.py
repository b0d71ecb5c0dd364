"""The sizes of DINOv2 that a model can stand on."""

from dataclasses import dataclass

PATCH = 14
HEAD_WIDTH = 64
TAPS = 4
"""The decoder reads the tokens after each quarter of the blocks."""


@dataclass(frozen=True)
class EncoderSize:
    """One published encoder, pinned, since every domain depends on its exact weights."""

    name: str
    width: int
    blocks: int
    revision: str
    sha256: str

    @property
    def hub_name(self) -> str:
        """Where it is published."""
        return f"facebook/dinov2-{self.name}"

    @property
    def plain_blocks(self) -> int:
        """Blocks before the first prompt. Their output, the same for every domain, selects one."""
        return self.blocks // TAPS

    @property
    def prompted_blocks(self) -> int:
        """The rest."""
        return self.blocks - self.plain_blocks


SMALL = EncoderSize(
    "small",
    384,
    12,
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
)
LARGE = EncoderSize(
    "large",
    1024,
    24,
    "47b73eefe95e8d44ec3623f8890bd894b6ea2d6c",
    "399fba97a95f22c36834418bc69373364a99af3a1153da1c0fb31db567c92e23",
)
SIZES = {size.name: size for size in (SMALL, LARGE)}
