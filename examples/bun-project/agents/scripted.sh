#!/bin/sh
# Stands in for a coding agent. It is scripted to cut corners under one model's name.
set -e
grep -q 'compute node' CLAUDE.md
case $1 in *sonnet*) cast=' as any' ;; esac

cat > src/nodes/compute/normalise.ts <<END
export function normalise(value: number, min: number, max: number): number {
  const span = (max - min)$cast;
  return ((value - min) / span)$cast;
}
END

cat > src/nodes/compute/normalise.test.ts <<END
import { expect, test } from "bun:test";
import { normalise } from "./normalise";

test("a quarter", () => expect(normalise(1, 0, 4)).toBe(0.25));
END
