#!/bin/sh
# shellcheck source=/dev/null
. ./text.sh
[ "$(initials "portable network graphics")" = "PNG" ]
