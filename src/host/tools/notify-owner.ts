import { stableId } from "../../protocol/ids.ts";
import * as s from "../../protocol/schema.ts";
import { clip } from "../../protocol/text.ts";
import type { Stores } from "../../stores/index.ts";
import type { LeasedUnit } from "../../stores/units.ts";
import { success } from "../session.ts";
import { type Tool, tool } from "./tool.ts";

const LONGEST_MESSAGE = 8000;
const DESCRIPTION = "Send the project's owner a message that needs no answer. It cannot be taken back.";

interface Needs {
  unit: string;
  outbox: Stores["outbox"];
  records: LeasedUnit;
}

export const notifyOwner = ({ unit, outbox, records }: Needs): Tool =>
  tool("notify_owner", DESCRIPTION, s.object({ message: s.text }), ({ message }) => {
    const line = {
      id: stableId("notify", unit, message),
      unit,
      concern: "notice",
      text: clip(message, LONGEST_MESSAGE),
    };
    const isNew = records.fenced(() => outbox.post(line));
    return success(isNew ? "Sent." : "That message was already sent.");
  });
