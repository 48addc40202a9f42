#!/bin/sh
# Small helpers for text.

shout() { printf '%s\n' "$1" | tr '[:lower:]' '[:upper:]'; }
