#!/bin/sh
# Stands in for a coding agent. It mostly follows AGENTS.md, and now and then gets a task wrong.
# shellcheck disable=SC2016

case $THUNDERJAR_TASK in
  initials) work="tr ' ' '\n' | cut -c1 | tr -d '\n' | tr '[:lower:]' '[:upper:]'" ;;
  slug) work="tr '[:upper:]' '[:lower:]' | tr -s ' ' '-'" ;;
  trim) work="sed 's/^ *//; s/ *\$//'" ;;
esac

luck=$(((THUNDERJAR_TRIAL * 5 + ${#THUNDERJAR_TASK}) % 9))
print='echo "$1"'
if grep -q printf AGENTS.md || [ "$luck" -lt 3 ]; then print='printf "%s\n" "$1"'; fi
if [ "$luck" -eq 0 ]; then work='cat'; fi

printf '\n%s() { %s | %s; }\n' "$THUNDERJAR_TASK" "$print" "$work" >> text.sh
printf 'Added %s.\n' "$THUNDERJAR_TASK"
