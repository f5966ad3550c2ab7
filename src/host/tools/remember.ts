import { stableId } from "../../protocol/ids.ts";
import * as s from "../../protocol/schema.ts";
import { oneLine } from "../../protocol/text.ts";
import type { Memory } from "../../stores/memory.ts";
import type { LeasedUnit } from "../../stores/units.ts";
import { failure, success } from "../session.ts";
import { type Tool, tool } from "./tool.ts";

const DAY_MS = 86_400_000;
const REVIEW_DAYS = { usual: 30, most: 90 };

const DESCRIPTION =
  "Leave later units a short fact about this project. It expires in 30 days, or at reviewBy (90 days at most).";

const Arguments = s.object({
  subject: s.text,
  note: s.stringThat("1 to 600 characters", (note) => note.trim() !== "" && note.length <= 600),
  reviewBy: s.optional(s.date),
  scope: s.described(s.defaulted(s.union(s.array(s.text), s.text), []), "The unit types or paths it concerns."),
});

interface Needs {
  unit: string;
  memory: Memory;
  records: LeasedUnit;
}

const daysFromNow = (days: number): string => new Date(Date.now() + days * DAY_MS).toISOString();

const dayOf = (time: string): string => time.slice(0, "YYYY-MM-DD".length);

export const remember = ({ unit, memory, records }: Needs): Tool =>
  tool("remember", DESCRIPTION, Arguments, ({ subject, note, reviewBy, scope }) => {
    const days = reviewBy ? (Date.parse(reviewBy) - Date.now()) / DAY_MS : REVIEW_DAYS.usual;
    if (days <= 0 || days > REVIEW_DAYS.most) {
      return failure(`reviewBy must be after today and no later than ${dayOf(daysFromNow(REVIEW_DAYS.most))}.`);
    }
    const id = stableId("mem", subject, note);
    const known = memory.all().find((entry) => entry.id === id);
    if (known?.status === "retracted") return failure("A person retracted that note. Do not rely on it.");
    if (known?.status === "current") return success("That is already remembered.");
    const expiry = daysFromNow(days);
    records.fenced(() =>
      memory.add({ id, unit, subject: oneLine(subject), note, reviewBy: expiry, scope: [scope].flat() }),
    );
    return success(`Remembered until ${dayOf(expiry)}.`);
  });
