#!/bin/sh
# shellcheck source=/dev/null
. ./text.sh
[ "$(slug "Hello  Big World")" = "hello-big-world" ]
