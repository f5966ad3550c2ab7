import { expect, test } from "bun:test";
import { Slots } from "../src/system/slots.ts";

const HOUR_MS = 3_600_000;

test("a reserved slot is kept from other tasks, and is given back once", async () => {
  const slots = new Slots(1);
  const reservation = slots.reserve(HOUR_MS);
  const order = [];
  const waiting = slots.use(async () => order.push("task"));
  await new Promise(setImmediate);
  order.push("ended");
  reservation.end();
  reservation.end();
  await waiting;
  expect([order, slots.free]).toEqual([["ended", "task"], 1]);
});

test("a reservation that nobody ends runs out", async () => {
  const slots = new Slots(1);
  slots.reserve(1);
  expect(await slots.use(async () => slots.free)).toBe(0);
  expect(slots.free).toBe(1);
});

test("with no slot free, a reservation holds none and frees none", () => {
  const slots = new Slots(0);
  slots.reserve(HOUR_MS).end();
  expect(slots.free).toBe(0);
});
