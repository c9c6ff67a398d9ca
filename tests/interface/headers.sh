#!/usr/bin/env bash
# Each public header stands alone in strict C11, and in C++: C++11, or C++17 with kernels.
set -euo pipefail
cd "$(dirname "$0")/../.."
strict=(-Iinclude -fsyntax-only -Wall -Wextra -Wshadow -Wundef -Werror)

for header in include/rowkern.h include/rowkern/*.h; do
    echo 'int user;' | "$CC" "${strict[@]}" -std=c11 -pedantic -include "$header" -xc -
done
"$CC" "${strict[@]}" -std=c++11 -pedantic -xc++ - <<<'#include <rowkern.h>'
"$CC" "${strict[@]}" -std=c++17 -pedantic -xc++ - <<<'#include "tests/interface/kernels.h"'
