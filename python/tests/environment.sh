#!/usr/bin/env bash
# Usage: environment.sh PYTHON FOLDER. Makes a virtual environment that meets requirements.txt.
# It sees the packages that PYTHON has, so only missing ones are fetched, and only once.
set -euo pipefail
python=$1 folder=$2 options=
requirements=$(dirname "$0")/requirements.txt

cmp -s "$requirements" "$folder/requirements.txt" && [ -x "$folder/bin/python" ] && exit
# Debian's Python lacks ensurepip until python3-venv is installed. Its own pip then serves.
"$python" -c 'import ensurepip' 2>/dev/null || options=--without-pip
"$python" -m venv ${options:+"$options"} "$folder"
# Unlike --system-site-packages, this also works when PYTHON is in a virtual environment itself.
site='import sysconfig; print(sysconfig.get_path("purelib"))'
"$python" -c 'import site; print(*site.getsitepackages(), sep="\n")' \
    >"$("$folder/bin/python" -c "$site")/inherited.pth"

install=("$folder/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile
         --requirement "$requirements")
"${install[@]}" --no-index 2>/dev/null || "${install[@]}"
cp "$requirements" "$folder/requirements.txt"
