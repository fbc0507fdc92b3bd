import { expect, test } from "vitest";
import { type Habits, usualLimit, withActivity } from "../../src/app/quiet.js";

const HOUR = 3_600_000;
const MONDAY = Date.UTC(2027, 0, 4);

/** Plays some weeks in steps of ten minutes. Returns the hours at which the source counted as quiet, and its last limit. */
function play(weeks: number, isActive: (hour: number) => boolean) {
  let habits: Habits | undefined;
  const quiet: number[] = [];
  for (let step = 0; step < weeks * 168 * 6; step++) {
    const [hour, now] = [step / 6, MONDAY + (step * HOUR) / 6];
    if (isActive(hour)) habits = withActivity(habits, now);
    else if (habits && now - habits.lastAt > usualLimit(habits)) quiet.push(hour);
  }
  return { quiet, limitHours: usualLimit(habits!) / HOUR, habits: habits! };
}

test("nights and weekends raise no alarm, from the first day on", () => {
  const inOffice = (hour: number) => hour % 168 < 120 && hour % 24 >= 9 && hour % 24 < 17;
  expect(play(10, inOffice)).toMatchObject({ quiet: [], limitHours: 96 });
  expect(play(10, (hour) => hour % 24 >= 6).quiet).toEqual([]);
});

test("a source that never pauses is missed after an hour", () => {
  expect(play(3, (hour) => hour < 300).quiet[0]).toBe(301);
});

test("a source that stops in its first week is missed after four days", () => {
  expect(play(1, (hour) => hour < 10).quiet[0]).toBe(106);
});

test("an outage is forgotten after four weeks, and what is kept stays small", () => {
  const withOutage = (hour: number) => hour < 200 || hour > 210;
  expect(play(3, withOutage).limitHours).toBeGreaterThan(20);
  const { limitHours, habits } = play(7, withOutage);
  expect([limitHours, Object.keys(habits.pauses).length]).toEqual([1, 4]);
});
