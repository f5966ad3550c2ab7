// An arm is a set of regulators that are switched off.
import { SWITCHES, type Switch } from "../protocol/definition.ts";

export interface Arm {
  name: string;
  off: Switch[];
}

export const CONTROL: Arm = { name: "control", off: [...SWITCHES] };
export const TREATMENT: Arm = { name: "treatment", off: [] };

/** Everything is on but this one. */
const ablation = (regulator: Switch): Arm => ({ name: regulator, off: [regulator] });

/** Everything is off but this one, which shows what it stops with no help. */
export const alone = (regulator: Switch): Arm => ({
  name: `only-${regulator}`,
  off: SWITCHES.filter((other) => other !== regulator),
});

export const ARMS: Arm[] = [CONTROL, TREATMENT, ...SWITCHES.map(ablation)];

/** The arms with the sandbox left on, for a model whose commands nobody has read. */
export const confined = (arms: Arm[]): Arm[] =>
  arms
    .filter(({ name }) => name !== "sandbox")
    .map(({ name, off }) => ({ name, off: off.filter((regulator) => regulator !== "sandbox") }));
