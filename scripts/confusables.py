"""Prints pkg/names/lookalike/confusables.txt, from the ICU whose libraries are in the given directory.

    python3 scripts/confusables.py /usr/lib/x86_64-linux-gnu >pkg/names/lookalike/confusables.txt
"""

import ctypes
import sys
import unicodedata
from pathlib import Path

ROOM = 256  # UTF-16 units, which is more than any character expands to


class ICU:
    """The two of ICU's C functions that the table needs."""

    def __init__(self, directory: Path) -> None:
        self.version = (directory / "libicuuc.so").resolve().name.split(".")[2]
        self._libraries = [ctypes.CDLL(str(directory / f"libicu{name}.so"), ctypes.RTLD_GLOBAL) for name in ("data", "uc", "i18n")]
        self._spoof = ctypes.c_void_p(self._call("uspoof_open"))
        self._nfkd = ctypes.c_void_p(self._call("unorm2_getNFKDInstance"))

    def _call(self, name: str, *arguments: object) -> int:
        function, status = getattr(self._libraries[-1], f"{name}_{self.version}"), ctypes.c_int(0)
        function.restype = ctypes.c_void_p
        result = function(*arguments, ctypes.byref(status))
        if status.value > 0:
            sys.exit(f"{name} failed with ICU's code {status.value}")
        return int(result or 0)

    def _convert(self, text: str, name: str, *first: object) -> str:
        given, result = text.encode("utf-16-le"), ctypes.create_string_buffer(2 * ROOM)
        units = self._call(name, *first, given, len(given) // 2, result, ROOM) & 0xFFFFFFFF
        return result.raw[: 2 * units].decode("utf-16-le")

    def skeleton(self, text: str) -> str:
        return self._convert(text, "uspoof_getSkeleton", self._spoof, 0)

    def compatible(self, text: str) -> str:
        return self._convert(text, "unorm2_normalize", self._nfkd)


def main() -> None:
    icu = ICU(Path(sys.argv[1]))
    print(f"# Made by scripts/confusables.py from ICU {icu.version}. The data is Unicode, Inc.'s: see UNICODE-LICENSE.")
    print("# A character that NFD leaves whole, and then the characters as which it is drawn.")
    for character in map(chr, range(sys.maxunicode + 1)):
        if unicodedata.category(character) == "Cs" or not unicodedata.is_normalized("NFD", character):
            continue
        # A character that UTS 39 leaves alone goes by its compatibility form.
        drawn = icu.skeleton(icu.compatible(icu.skeleton(character)))
        if drawn not in (character, ""):
            print(" ".join(f"{ord(one):X}" for one in character + drawn))


if __name__ == "__main__":
    main()
