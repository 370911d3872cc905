"""Makes NULL an integer in a folder of musl's headers.

It is one for GCC and MSVC, and sources cast it as one. CMake would write other line ends on
Windows, and so change the library's digest.
"""

import sys
from pathlib import Path

for name in ("locale", "stddef", "stdio", "stdlib", "string", "time", "unistd", "wchar"):
    header = Path(sys.argv[1], f"{name}.h")
    header.write_bytes(header.read_bytes().replace(b"NULL nullptr", b"NULL __null"))
