import { expect, test } from "bun:test";
import { normalise } from "../src/nodes/compute/normalise";

test("the middle of the range is a half", () => {
  expect(normalise(0, -10, 10)).toBeCloseTo(0.5);
});

test("the ends of the range are 0 and 1", () => {
  expect([normalise(-10, -10, 10), normalise(10, -10, 10)]).toEqual([0, 1]);
});
