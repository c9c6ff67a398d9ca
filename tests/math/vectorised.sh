#!/bin/sh
# vectorised.sh OBJDUMP PROGRAM: fails if a math kernel of an x86-64 program, at any CPU level, has
# scalar arithmetic but no packed arithmetic.
"$1" -d --no-show-raw-insn "$2" | awk '
    /^[0-9a-f]+ <.*>:$/ { kernel = $2 ~ /^<rk_tile_apply_[a-z0-9_]*>:$/ ? $2 : ""; checked += kernel != "" }
    kernel && $2 ~ /(add|sub|mul|div|sqrt|min|max|round)s[sd]$/ { scalar[kernel] = 1 }
    kernel && $2 ~ /(add|sub|mul|div|sqrt|min|max|round|rndscale|cmp[a-z_]*)p[sd]$/ { packed[kernel] = 1 }
    END {
        for (kernel in scalar) {
            if (!(kernel in packed)) {
                print kernel, "not vectorised"
                failed++
            }
        }
        print checked + 0, "kernels checked"
        exit failed || !checked
    }'
