#!/bin/sh
# shellcheck source=/dev/null
. ./text.sh
[ "$(trim "  two words ")" = "two words" ]
