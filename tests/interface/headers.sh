#!/usr/bin/env bash
# Usage: headers.sh c|c++. Each public header stands alone in strict C11. rowkern.h is also C++11,
# and a header of kernels C++17.
set -euo pipefail
cd "$(dirname "$0")/../.."

# accepts STANDARD HEADER
accepts() {
    printf '#include <%s>\nint user;\n' "$2" | "$CC" -x"$language" -std="$1" -I. -Iinclude \
        -fsyntax-only -pedantic -Wall -Wextra -Wshadow -Wundef -Werror -
}

language=$1
if [ "$language" = c ]; then
    for header in include/rowkern.h include/rowkern/*.h; do
        accepts c11 "$header"
    done
else
    "$CC" -xc++ -fsyntax-only /dev/null || exit 77
    accepts c++11 rowkern.h
    accepts c++17 tests/interface/kernels.h
fi
