"""Notice a lost H.264 picture, which decoders conceal in silence (ITU-T H.264, 7.3 and 7.4.3)."""

import re

_UNIT_START = re.compile(rb"\x00\x00\x01(?=.)", re.DOTALL)
_SLICE, _IDR_SLICE, _SEQUENCE_PARAMETERS = 1, 5, 7
_HIGH_PROFILES = (44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244)


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._left = "".join(f"{byte:08b}" for byte in data.replace(b"\0\0\3", b"\0\0"))

    def fixed(self, count: int) -> int:
        taken, self._left = self._left[:count], self._left[count:]
        return int(taken, 2)

    def golomb(self) -> int:
        return self.fixed(2 * self._left.index("1") + 1) - 1


def _skip_scaling_list(bits: _Bits, length: int) -> None:
    scale = 8
    for _ in range(length):
        code = bits.golomb()
        if not (scale := (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256):
            return


def _frame_number_bits(bits: _Bits) -> int:
    """From a sequence parameter set."""
    profile, _id = bits.fixed(24) >> 16, bits.golomb()
    if profile in _HIGH_PROFILES:
        is_444 = bits.golomb() == 3
        if is_444 and bits.fixed(1):
            return 0
        _depths, _bypass = (bits.golomb(), bits.golomb()), bits.fixed(1)
        for number in range((12 if is_444 else 8) * bits.fixed(1)):
            if bits.fixed(1):
                _skip_scaling_list(bits, 16 if number < 6 else 64)
    return bits.golomb() + 4


class FrameNumbers:
    """Each picture's frame_num is that of the last reference picture, or one more."""

    def __init__(self) -> None:
        self._bits, self._last = 0, 0

    def skips(self, packet: bytes) -> bool:
        """Whether a picture that this packet builds on is missing. Give it every packet."""
        try:
            for start in (found.end() for found in _UNIT_START.finditer(packet)):
                kind, is_reference = packet[start] & 31, packet[start] >> 5
                if kind == _SEQUENCE_PARAMETERS:
                    self._bits = _frame_number_bits(_Bits(packet[start + 1 : start + 1024]))
                elif kind in (_SLICE, _IDR_SLICE) and self._bits:
                    bits = _Bits(packet[start + 1 : start + 17])
                    _first_block, _type, _parameters = (bits.golomb() for _ in range(3))
                    number = bits.fixed(self._bits)
                    step = (number - self._last) % 2**self._bits
                    self._last = number if is_reference else self._last
                    return kind == _SLICE and step > 1
        except ValueError:
            return True
        return False
