import { dependencies } from "../../../package.json";

/** The version of Pi that this project pins. Reading it does not load Pi. */
export const PI_PIN: string = dependencies["@mariozechner/pi-coding-agent"];
